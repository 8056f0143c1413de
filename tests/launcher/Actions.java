import java.lang.reflect.Field;
import java.nio.file.Files;
import java.nio.file.Path;

/** The ways in which a program can end, and other things that a process does. */
public class Actions {
    public static class Broken {
        static final int VALUE = Integer.parseInt("none");

        public static void main(String[] arguments) {}
    }

    public static void main(String[] arguments) throws Exception {
        Runtime.getRuntime().addShutdownHook(new Thread(() -> System.out.println("hook")));
        switch (arguments[0]) {
            case "exit" -> System.exit(42);
            case "halt" -> Runtime.getRuntime().halt(43);
            case "throw" -> throw new IllegalStateException("thrown");
            case "outlive" -> outlive(Thread.currentThread());
            case "terminate" -> signalSelf("TERM", 60_000);
            case "quit" -> signalSelf("QUIT", 2_000);
            case "maps" -> System.out.print(Files.readString(Path.of("/proc/self/maps")));
            case "child" -> runChild();
            case "verbose" -> collectVerbosely();
            case "exhaust" -> exhaustThreads();
            case "fault" -> fault();
            default -> throw new IllegalArgumentException(arguments[0]);
        }
    }

    private static void outlive(Thread main) {
        new Thread(() -> {
            try {
                main.join();
            } catch (InterruptedException e) {
                throw new AssertionError(e);
            }
            System.out.println("main has ended");
        }).start();
    }

    private static void signalSelf(String signal, long patience) throws Exception {
        new ProcessBuilder("sh", "-c", "kill -" + signal + " " + ProcessHandle.current().pid()).start().waitFor();
        Thread.sleep(patience);
    }

    private static void runChild() throws Exception {
        Path java = Path.of(System.getProperty("java.home"), "bin", "java");
        System.exit(new ProcessBuilder(java.toString(), "-version").inheritIO().start().waitFor());
    }

    private static void collectVerbosely() {
        for (boolean isOn : new boolean[] {false, true, false}) {
            java.lang.management.ManagementFactory.getMemoryMXBean().setVerbose(isOn);
            System.gc();
        }
        java.lang.management.ManagementFactory.getClassLoadingMXBean().setVerbose(true);
        new Heard();
        java.lang.management.ManagementFactory.getClassLoadingMXBean().setVerbose(false);
        new Unheard();
    }

    private static final class Heard {}

    private static final class Unheard {}

    /** No system has room for this thread's stack. */
    private static void exhaustThreads() {
        try {
            new Thread(null, () -> {}, "huge", 1L << 60).start();
        } catch (OutOfMemoryError e) {
            System.out.println(e.getMessage());
        }
    }

    private static void fault() throws Exception {
        Field field = sun.misc.Unsafe.class.getDeclaredField("theUnsafe");
        field.setAccessible(true);
        ((sun.misc.Unsafe) field.get(null)).getLong(8L);
    }
}
