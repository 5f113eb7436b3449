import java.util.ArrayList;
import java.util.List;

// Holder keeps 64 MiB, prints its version and the bytes of its heap, and waits for the end of its input.
public class Holder {
    static final List<long[]> held = new ArrayList<>(131072);

    static void holdBlocks() {
        for (int i = 0; i < 131072; i++) held.add(new long[62]);
    }

    public static void main(String[] arguments) throws Exception {
        holdBlocks();
        System.gc();
        long used = Runtime.getRuntime().totalMemory() - Runtime.getRuntime().freeMemory();
        System.out.println(System.getProperty("java.specification.version").replaceFirst("^1[.]", "") + " " + used);
        while (System.in.read() >= 0) {}
    }
}
