import java.util.ArrayDeque;
import java.util.Arrays;

/** Healthy: statistics over the last thousand batches of readings. */
public final class SlidingWindow {
  private static volatile double average;

  public static void main(String[] args) throws Exception {
    ArrayDeque<double[]> window = new ArrayDeque<>();
    Pace.run(Double.parseDouble(args[0]), 110, n -> {
      window.add(Pace.RANDOM.doubles(500 + Pace.RANDOM.nextInt(2000)).toArray());
      if (window.size() > 1000) window.remove();
      average = Arrays.stream(window.getLast()).average().orElse(0);
    });
  }
}
