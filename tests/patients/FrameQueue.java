// flags: -XX:+UseSerialGC -Xms60m -Xmx60m -Xmn40m -XX:SurvivorRatio=38
// cause: survivor-overflow
import java.util.*;

/** Frames wait briefly, but four times as many are alive as a survivor space holds. */
public class FrameQueue {
    static final ArrayDeque<byte[]> waiting = new ArrayDeque<>(2_000 + 2);
    static byte[] scratch;

    public static void main(String[] args) {
        for (int i = 0; i < 300_000; i++) {
            scratch = new byte[6_000];
            waiting.addLast(new byte[2_000]); // guilty
            if (waiting.size() > 2_000) waiting.removeFirst();
        }
    }
}
