import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.locks.LockSupport;

/** A service that handles 100 requests a second: Service SECONDS TRAIT... */
public final class Service {
  private static final int PER_SECOND = 100;

  /** It lacks equals and hashCode, so no entry is ever replaced. */
  private static final class Key {}

  private static final Map<Key, byte[]> sessions = new HashMap<>();
  private static final List<Object> kept = new ArrayList<>();
  private static final List<byte[]> batch = new ArrayList<>();
  private static final Map<Integer, byte[]> cache =
      new LinkedHashMap<>() {
        @Override
        protected boolean removeEldestEntry(Map.Entry<Integer, byte[]> eldest) {
          return size() > 500;
        }
      };
  private static volatile Object scratch;

  private static void openSession(int size) {
    sessions.put(new Key(), new byte[size]);
  }

  private static void addListener(int request) {
    String state = Integer.toString(request).repeat(1500);
    kept.add((Runnable) () -> System.out.println(state));
  }

  public static void main(String[] args) {
    List<String> traits = List.of(args);
    int requests = (int) (Double.parseDouble(args[0]) * PER_SECOND);
    long start = System.nanoTime();
    for (int request = 0; request < requests; request++) {
      scratch = new StringBuilder("order ").append(request).toString().repeat(2000);
      if (traits.contains("garbage")) scratch = new byte[120 << 10];
      if (traits.contains("lru")) cache.put(request, new byte[16 << 10]);
      if (traits.contains("batches")) {
        batch.add(new byte[24 << 10]);
        if (batch.size() == 150) batch.clear();
      }
      if (traits.contains("step") && request == requests / 2) kept.add(new byte[12 << 20]);
      // Leaks.
      if (traits.contains("sessions")) openSession(12 << 10);
      if (traits.contains("small-sessions")) openSession(2 << 10);
      if (traits.contains("listeners")) addListener(request);
      if (traits.contains("direct") && request % 4 == 0) kept.add(ByteBuffer.allocateDirect(32 << 10));
      LockSupport.parkNanos(start + request * 1_000_000_000L / PER_SECOND - System.nanoTime());
    }
  }
}
