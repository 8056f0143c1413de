import java.io.IOException;
import java.security.SecureClassLoader;
import java.util.function.IntUnaryOperator;

/** Prints what a program can see of loading, initialisation and identity hashes. */
public class Visible extends SecureClassLoader {
    public static class Task implements IntUnaryOperator {
        public int applyAsInt(int i) {
            return i == 100 ? Late.value : i == 3000 ? new Later().hashCode() : i;
        }
    }

    static class Late {
        static int value = announce("Late");
    }

    static class Later {
        static {
            announce("Later");
        }

        @Override
        public int hashCode() {
            return 7;
        }
    }

    public static int announce(String name) {
        System.out.println("initialising " + name + " at " + step);
        return name.length();
    }

    public static int step;

    @Override
    protected Class<?> loadClass(String name, boolean resolve) throws ClassNotFoundException {
        System.out.println("loading " + name + " at " + step);
        if (!name.startsWith("Visible$")) {
            return super.loadClass(name, resolve);
        }
        try (var file = Visible.class.getResourceAsStream(name + ".class")) {
            byte[] bytes = file.readAllBytes();
            return defineClass(name, bytes, 0, bytes.length, Visible.class.getProtectionDomain().getCodeSource());
        } catch (IOException failure) {
            throw new ClassNotFoundException(name, failure);
        }
    }

    public static void main(String[] args) throws Exception {
        System.out.println(new Object().hashCode());
        var task = (IntUnaryOperator) new Visible().loadClass("Visible$Task").getConstructor().newInstance();
        System.out.println(Work.heat(i -> task.applyAsInt(step = i)));
        Thread other = new Thread(() -> System.out.println(new Object().hashCode()));
        other.start();
        other.join();
    }
}
