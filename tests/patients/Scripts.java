// flags: -XX:+UseSerialGC -Xms256m -Xmx256m -Xmn200m -XX:MetaspaceSize=2m
// cause: metaspace

/** Each script is compiled to a class, used once and dropped. */
public class Scripts {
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

    public static void main(String[] args) throws Exception {
        byte[] bytes = Scripts.class.getResourceAsStream("Scripts$Script.class").readAllBytes();
        for (int i = 0; i < 20_000; i++) {
            new Loader().define(bytes); // guilty
        }
    }
}
