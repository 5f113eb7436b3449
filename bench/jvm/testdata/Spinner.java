import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;

/** Holds 200 MiB, and spins on one thread. That thread blocks only if the JVM is paused. */
public class Spinner {
    static final List<byte[]> kept = new ArrayList<>();
    static volatile long turns;

    public static void main(String[] arguments) throws Exception {
        for (int i = 0; i < 200 * 256; i++) kept.add(new byte[4080]);
        System.gc();
        Thread spinner = new Thread(() -> {
            try {
                System.out.println(Files.readSymbolicLink(Path.of("/proc/thread-self")));
            } catch (java.io.IOException e) {
                throw new java.io.UncheckedIOException(e);
            }
            while (true) turns++;
        });
        spinner.setDaemon(true);
        spinner.start();
        System.in.read();
    }
}
