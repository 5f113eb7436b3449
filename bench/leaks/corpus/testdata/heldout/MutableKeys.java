import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** Leaks: a key changes while it is in the map, so its removal misses. */
public final class MutableKeys {
  public static void main(String[] args) throws Exception {
    Map<List<String>, String> carts = new HashMap<>();
    Pace.run(Double.parseDouble(args[0]), 120, n -> {
      List<String> key = new ArrayList<>(List.of("cart", Integer.toString(n)));
      carts.put(key, String.format("%,12d;", n).repeat(500));
      if (Pace.RANDOM.nextInt(4) == 0) key.add("coupon");
      carts.remove(key);
    });
  }
}
