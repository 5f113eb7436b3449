import java.util.Map;
import java.util.WeakHashMap;

/** Healthy: notes on requests, in a map that lets go of them with the request. */
public final class WeakMetadata {
  public static void main(String[] args) throws Exception {
    Map<Object, long[]> notes = new WeakHashMap<>();
    Pace.run(Double.parseDouble(args[0]), 150, n -> notes.put(new StringBuilder("request ").append(n), new long[600]));
  }
}
