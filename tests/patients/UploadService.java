// flags: -XX:+UseParallelGC -Xms64m -Xmx64m -Xmn20m -XX:SurvivorRatio=8 -XX:-UseAdaptiveSizePolicy
// cause: leak
// held by: static UploadService$Parts.toCleanUp -> java.util.HashMap -> java.util.HashMap$Node[] -> java.util.HashMap$Node -> byte[]
import java.util.HashMap;
import java.util.Map;

/** An upload service with a product catalogue and a register of temporary parts. */
public class UploadService {
    static final int UPLOADS = 46_000;
    static final boolean FORGET = Boolean.getBoolean("parts.forget");
    static byte[] lastBody;

    static final class Catalogue {
        static final Map<Integer, byte[]> products = new HashMap<>();

        static void load() {
            for (int id = 0; id < 6_500; id++) {
                byte[] product = new byte[4_096];
                product[0] = (byte) id;
                products.put(id, product);
            }
        }
    }

    static final class Parts {
        static final Map<Integer, byte[]> toCleanUp = new HashMap<>();

        static void begin(int upload) {
            toCleanUp.put(upload, new byte[400]); // guilty
        }

        static void finish(int upload) {
            if (FORGET) {
                toCleanUp.remove(upload);
            }
        }
    }

    static int serve(int upload) {
        Parts.begin(upload);
        lastBody = new byte[24_000];
        lastBody[0] = Catalogue.products.get(upload % 6_500)[0];
        Parts.finish(upload);
        return lastBody[0] & 0xff;
    }

    public static void main(String[] args) {
        Catalogue.load();
        long sum = 0;
        for (int upload = 0; upload < UPLOADS; upload++) {
            sum += serve(upload);
        }
        System.out.println("uploaded " + sum);
    }
}
