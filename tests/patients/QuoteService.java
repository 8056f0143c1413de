// flags: -XX:+UseSerialGC -Xms96m -Xmx96m -Xmn32m
// cause: none
import java.util.HashMap;
import java.util.Map;

/** A price service that computes each of its tariffs once, on first use. */
public class QuoteService {
    static final int TARIFFS = 5_000;
    static final Map<Integer, byte[]> tariffs = new HashMap<>();
    static byte[] lastReply;

    static byte[] tariff(int id) {
        byte[] tariff = tariffs.get(id);
        if (tariff == null) {
            tariff = new byte[4_096];
            tariff[0] = (byte) id;
            tariffs.put(id, tariff);
        }
        return tariff;
    }

    public static void main(String[] args) {
        long sum = 0;
        int state = 1;
        for (int request = 0; request < 250_000; request++) {
            state = state * 1_103_515_245 + 12_345;
            lastReply = new byte[8_000];
            lastReply[0] = tariff((state >>> 8) % TARIFFS)[0];
            sum += lastReply[0] & 0xff;
        }
        System.out.println("quoted " + sum);
    }
}
