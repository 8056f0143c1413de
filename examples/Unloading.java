import java.lang.ref.WeakReference;
import java.net.URL;
import java.net.URLClassLoader;

/** The method area is collected too: interned strings, and classes with their loaders. */
public class Unloading {
    public static class Plugin {}

    static Object instance;

    public static void main(String[] arguments) throws Exception {
        WeakReference<String> interned = new WeakReference<>(("run " + System.nanoTime()).intern());
        URL[] path = {Unloading.class.getProtectionDomain().getCodeSource().getLocation()};
        instance = new URLClassLoader(path, null).loadClass("Unloading$Plugin").getConstructor().newInstance();
        System.gc();
        System.out.println("the string is " + interned.get() + "; an instance keeps the class");
        instance = null;
        System.gc();
    }
}
