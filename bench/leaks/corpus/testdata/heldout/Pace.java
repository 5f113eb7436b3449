import java.util.Random;
import java.util.concurrent.locks.LockSupport;

/** Requests that arrive at random, as those of many clients do. */
final class Pace {
  static final Random RANDOM = new Random();

  interface Handler {
    void handle(int n) throws Exception;
  }

  static void run(double seconds, double perSecond, Handler handler) throws Exception {
    long start = System.nanoTime(), due = start;
    for (int n = 0; System.nanoTime() - start < seconds * 1e9; n++) {
      handler.handle(n);
      due += (long) (RANDOM.nextExponential() / perSecond * 1e9);
      LockSupport.parkNanos(due - System.nanoTime());
    }
  }
}
