// flags: -XX:+UseSerialGC -Xms64m -Xmx64m -Xmn16m
// cause: soft-references
import java.lang.ref.SoftReference;
import java.util.*;

/** A cache with no bound leaves eviction to the collector. */
public class TileCache {
    static final Map<Integer, SoftReference<byte[]>> tiles = new HashMap<>();
    static byte[] request;

    public static void main(String[] args) {
        for (int i = 0; i < 30_000; i++) {
            request = new byte[20_000];
            byte[] tile = new byte[10_000]; // guilty
            tiles.put(i, new SoftReference<>(tile));
        }
    }
}
