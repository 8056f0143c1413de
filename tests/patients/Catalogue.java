// flags: -XX:+UseSerialGC -Xms48m -Xmx48m -Xmn12m
// cause: heap-too-small
import java.util.*;

/** A bounded working set nearly fills the old generation. */
public class Catalogue {
    static final ArrayDeque<byte[]> waiting = new ArrayDeque<>(15_000 + 2);
    static byte[] scratch;

    public static void main(String[] args) {
        for (int i = 0; i < 150_000; i++) {
            scratch = new byte[4_000];
            waiting.addLast(new byte[2_000]); // guilty
            if (waiting.size() > 15_000) waiting.removeFirst();
        }
    }
}
