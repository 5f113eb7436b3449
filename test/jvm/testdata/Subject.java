import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.lang.management.GarbageCollectorMXBean;
import java.lang.management.ManagementFactory;
import java.lang.management.MemoryPoolMXBean;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;

/** Allocates known amounts. It reads "COMMAND N" from each line, and answers with one. */
public class Subject {
    static final int MIB = 1 << 20;
    static final List<Object> kept = new ArrayList<>(1 << 18);
    static final List<Object> cached = new ArrayList<>(1 << 18);
    static volatile Object sink;

    static native void leakReferences(Object object, int count);

    static native void borrowReferences(Object object, int count);

    static native void watchWeakly(Object object, int count);

    /** Each array takes 4,096 bytes with its header. */
    static void leak(int mebibytes) {
        for (int i = 0; i < mebibytes * 256; i++) kept.add(new byte[4080]);
    }

    static void churn(int mebibytes) {
        for (int i = 0; i < mebibytes * 1024; i++) sink = new long[126];
        sink = null;
    }

    /** Each array takes 56 bytes. */
    static void cache(int count) {
        for (int i = 0; i < count; i++) cached.add(new int[10]);
    }

    static void plugins(int count) throws Exception {
        URL[] path = {Subject.class.getProtectionDomain().getCodeSource().getLocation()};
        for (int i = 0; i < count; i++) {
            kept.add(new URLClassLoader(path, null).loadClass("Subject$Plugin").getConstructor().newInstance());
        }
    }

    public static class Plugin {}

    static Object obey(String command, int n) throws Exception {
        switch (command) {
            case "leak" -> leak(n);
            case "churn" -> churn(n);
            case "cache" -> cache(n);
            case "evict" -> cached.clear();
            case "plugins" -> plugins(n);
            case "direct" -> kept.add(ByteBuffer.allocateDirect(n * MIB));
            case "gc" -> System.gc();
            case "references" -> {
                System.loadLibrary("references");
                leakReferences(new byte[1008], n);
                borrowReferences(kept, 2 * n);
                watchWeakly(kept, 3 * n);
            }
            case "used" -> {
                return Runtime.getRuntime().totalMemory() - Runtime.getRuntime().freeMemory();
            }
            case "collections" -> {
                return ManagementFactory.getGarbageCollectorMXBeans().stream().mapToLong(GarbageCollectorMXBean::getCollectionCount).sum();
            }
            case "metaspace" -> {
                for (MemoryPoolMXBean pool : ManagementFactory.getMemoryPoolMXBeans()) {
                    if (pool.getName().equals("Metaspace")) return pool.getUsage().getUsed();
                }
            }
            case "property" -> {
                return System.getProperty("subject.property");
            }
            default -> throw new IllegalArgumentException(command);
        }
        return "done";
    }

    public static void main(String[] arguments) throws Exception {
        System.out.println(ProcessHandle.current().pid());
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
        for (String line; (line = input.readLine()) != null; ) {
            String[] words = line.split(" ");
            System.out.println(obey(words[0], words.length > 1 ? Integer.parseInt(words[1]) : 0));
        }
    }
}
