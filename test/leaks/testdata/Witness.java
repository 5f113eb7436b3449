import java.lang.ref.WeakReference;
import java.nio.file.Files;
import java.nio.file.Path;

/** Waits for so many collections: Witness COUNT */
public final class Witness {
  public static void main(String[] args) throws Exception {
    long deadline = System.nanoTime() + 60_000_000_000L;
    for (int left = Integer.parseInt(args[0]); left > 0; left--) {
      WeakReference<Object> canary = new WeakReference<>(new Object());
      while (!canary.refersTo(null) && System.nanoTime() < deadline) Thread.sleep(50);
    }
    System.out.println(System.nanoTime() < deadline ? "collected" : "never collected");
    for (String line : Files.readAllLines(Path.of("/proc/self/status"))) {
      if (line.matches("Sig(Ign|Blk|Cgt).*")) System.out.println(line);
    }
    System.exit(7);
  }
}
