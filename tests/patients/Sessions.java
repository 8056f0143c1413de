// flags: -XX:+UseSerialGC -Xms64m -Xmx64m -Xmn40m -XX:-HandlePromotionFailure
// cause: guarantee-failure
import java.util.*;

/** The old generation is smaller than eden, and past promotions are not trusted. */
public class Sessions {
    static final ArrayDeque<byte[]> waiting = new ArrayDeque<>(200 + 2);
    static byte[] scratch;

    public static void main(String[] args) {
        for (int i = 0; i < 200_000; i++) {
            scratch = new byte[8_000];
            waiting.addLast(new byte[500]); // guilty
            if (waiting.size() > 200) waiting.removeFirst();
        }
    }
}
