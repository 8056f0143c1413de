// flags: -XX:+UseSerialGC -Xms256m -Xmx256m -Xmn200m -XX:MetaspaceSize=2m
// cause: class-loader-leak
import java.util.*;

/** Each deployment registers a class that nothing unregisters. */
public class Redeploys {
    public static final class Script {
        public static int run(int x) {
            return x + 1;
        }
    }

    static final class Loader extends ClassLoader {
        Class<?> define(byte[] bytes) {
            return defineClass(null, bytes, 0, bytes.length);
        }
    }

    static final List<Class<?>> registry = new ArrayList<>();

    public static void main(String[] args) throws Exception {
        byte[] bytes = Redeploys.class.getResourceAsStream("Redeploys$Script.class").readAllBytes();
        for (int i = 0; i < 20_000; i++) {
            registry.add(new Loader().define(bytes)); // guilty
        }
    }
}
