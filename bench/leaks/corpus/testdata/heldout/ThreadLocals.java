import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;

/** Leaks: the trace of a pooled thread is never cleared. */
public final class ThreadLocals {
  private static final ThreadLocal<List<String>> TRACE = ThreadLocal.withInitial(ArrayList::new);

  public static void main(String[] args) throws Exception {
    ExecutorService pool = Executors.newFixedThreadPool(4);
    Pace.run(Double.parseDouble(args[0]), 100, n -> pool.execute(() -> {
      for (int span = 0; span < 10; span++) TRACE.get().add(("request " + n + " span " + span).repeat(12));
    }));
    pool.shutdown();
  }
}
