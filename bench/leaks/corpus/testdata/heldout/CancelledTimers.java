import java.util.Arrays;
import java.util.Timer;
import java.util.TimerTask;

/** Leaks: cancelled timeouts stay in their Timer's queue, with the request. It idles at the end. */
public final class CancelledTimers {
  public static void main(String[] args) throws Exception {
    double seconds = Double.parseDouble(args[0]);
    Timer timer = new Timer(true);
    timer.schedule(timeout(new int[0]), 3_000_000);
    Pace.run(seconds * 0.7, 150, n -> {
      int[] request = Pace.RANDOM.ints(1000).toArray();
      TimerTask timeout = timeout(request);
      timer.schedule(timeout, 3_600_000);
      Arrays.sort(request);
      timeout.cancel();
    });
    Thread.sleep((long) (seconds * 300));
  }

  private static TimerTask timeout(int[] request) {
    return new TimerTask() {
      @Override
      public void run() {
        System.out.println(request.length);
      }
    };
  }
}
