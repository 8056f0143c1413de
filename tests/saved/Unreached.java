import java.io.IOException;
import java.security.SecureClassLoader;
import java.util.function.IntUnaryOperator;

/** With an argument, hot code reaches a literal, a restricted class, and a call that ties two loaders. Without, it does not. */
public class Unreached extends SecureClassLoader {
    public static boolean reaches;

    public static class Shared {}

    public static int take(Shared shared) {
        return 1;
    }

    public static class Caller implements IntUnaryOperator {
        public int applyAsInt(int i) {
            return reaches ? take(null) : 0;
        }
    }

    static Object literal(boolean isReached) {
        return isReached ? "only in this method" : null;
    }

    static Object restricted(boolean isReached) {
        return isReached ? sun.misc.Signal.class : null;
    }

    Class<?> defineAgain(String name) throws IOException {
        try (var file = Unreached.class.getResourceAsStream(name + ".class")) {
            byte[] bytes = file.readAllBytes();
            return defineClass(name, bytes, 0, bytes.length, Unreached.class.getProtectionDomain().getCodeSource());
        }
    }

    @SuppressWarnings("removal")
    public static void main(String[] args) throws Exception {
        reaches = args.length > 0;
        Class.forName("sun.misc.Signal");
        Unreached loader = new Unreached();
        var caller = (IntUnaryOperator) loader.defineAgain("Unreached$Caller").getConstructor().newInstance();
        Work.heat(caller);
        Work.heat(i -> literal(reaches) == restricted(reaches) ? 1 : 0);
        if (reaches) {
            return;
        }
        String made = String.join(" ", "only", "in", "this", "method");
        System.out.println(made.intern() == made ? "interned here" : "interned before");
        System.out.println(loader.defineAgain("Unreached$Shared") != Shared.class ? "two classes" : "one class");
        System.setSecurityManager(new SecurityManager());
        try {
            System.out.println(restricted(true));
        } catch (SecurityException refused) {
            System.out.println("refused");
        }
    }
}
