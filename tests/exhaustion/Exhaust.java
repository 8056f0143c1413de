import java.nio.ByteBuffer;
import java.util.*;

/** Runs out of memory in the way that its argument names. */
public class Exhaust {
    static Object kept;

    static void map() {
        for (var map = new HashMap<Integer, byte[]>(); ; ) map.put(map.size(), new byte[1000]);
    }

    static void array() {
        kept = new byte[500 << 20];
    }

    static void limit() {
        kept = new byte[Integer.MAX_VALUE];
    }

    static void direct() {
        for (var all = new ArrayList<ByteBuffer>(); ; ) all.add(ByteBuffer.allocateDirect(1 << 20));
    }

    public static void main(String[] args) {
        Map.<String, Runnable>of("map", Exhaust::map, "array", Exhaust::array, "limit", Exhaust::limit, "direct", Exhaust::direct)
                .get(args[0]).run();
    }
}
