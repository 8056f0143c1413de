import java.lang.instrument.ClassFileTransformer;
import java.lang.instrument.Instrumentation;
import java.net.URI;
import java.nio.file.FileSystems;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.ProtectionDomain;
import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.locks.LockSupport;

/** What the tools, the logs and the agent are timed on: {@code Subject hold|churn|load AMOUNT}. It is also that agent. */
public class Subject {
    record Order(long number, String customer) {}

    static final Map<Integer, Order> ORDERS = new HashMap<>();
    static final Object[] RECENT = new Object[1024];

    public static void premain(String options, Instrumentation instrumentation) {
        instrumentation.addTransformer(new ClassFileTransformer() {
            @Override
            public byte[] transform(ClassLoader loader, String name, Class<?> old, ProtectionDomain domain, byte[] bytes) {
                return bytes.clone();
            }
        });
    }

    public static void main(String[] arguments) throws Exception {
        int amount = Integer.parseInt(arguments[1]);
        switch (arguments[0]) {
            case "hold" -> hold(amount);
            case "churn" -> churn(amount);
            case "load" -> load(amount);
            default -> throw new IllegalArgumentException(arguments[0]);
        }
    }

    /** Keeps so many objects, and a thread for every 5,000, until standard input ends. */
    static void hold(int objects) throws Exception {
        for (int i = 0; i < objects / 5; i++) {
            ORDERS.put(i, new Order(i, "customer " + i));
        }
        for (int i = 0; i < objects / 5000; i++) {
            Thread thread = new Thread(LockSupport::park);
            thread.setDaemon(true);
            thread.start();
        }
        System.out.println("ready");
        System.in.read();
    }

    static void churn(int megabytes) {
        for (long i = 0; i < megabytes * 1024L; i++) {
            RECENT[(int) (i % RECENT.length)] = new byte[1008];
        }
    }

    static void load(int classes) throws Exception {
        Path base = FileSystems.getFileSystem(URI.create("jrt:/")).getPath("/modules/java.base");
        try (var files = Files.walk(base)) {
            var names = files.map(file -> base.relativize(file).toString()).filter(name -> name.matches(".*/.*\\.class"));
            for (String name : names.limit(classes).toList()) {
                Class.forName(name.replace(".class", "").replace('/', '.'), false, null);
            }
        }
    }
}
