import java.io.IOException;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** Holds about args[1] MiB in the shape args[0], prints its pid, and echoes its standard input. */
public class Shapes {
    record Link(Link next) {}

    static final List<Object> kept = new ArrayList<>();

    public static void main(String[] args) throws IOException {
        for (int mib = Integer.parseInt(args[1]); mib > 0; mib--) {
            kept.add(mebibyteOf(args[0]));
        }
        System.out.println(ProcessHandle.current().pid());
        System.in.transferTo(System.out);
    }

    static Object mebibyteOf(String shape) {
        switch (shape) {
            case "bytes":
                return new byte[1024][1008];
            case "map":
                Map<Integer, String> map = new HashMap<>();
                for (int i = 0; i < 10000; i++) map.put(i, "value " + i);
                return map;
            case "list":
                Link last = null;
                for (int i = 0; i < 65536; i++) last = new Link(last);
                return last;
            case "hashed":
                // A collection sets aside the header of each object that has a hash code.
                Object[] objects = new Object[52000];
                for (int i = 0; i < objects.length; i++) (objects[i] = new Object()).hashCode();
                return objects;
            default:
                throw new IllegalArgumentException(shape);
        }
    }
}
