import java.lang.ref.PhantomReference;
import java.lang.ref.SoftReference;
import java.lang.ref.WeakReference;
import java.net.URL;
import java.net.URLClassLoader;
import java.util.ArrayList;
import java.util.LinkedList;
import java.util.List;

/** Holds objects in several ways, says "ready", and waits for its input to end. With an argument it fills the heap. */
public class Subject {
    static class Item {
        final long number;
        Item partner;

        Item(long number) {
            this.number = number;
        }
    }

    public static class Plugin {}

    static final List<Item> LISTED = new LinkedList<>();
    static final int[] LARGE = new int[1 << 20];
    static class Token {}

    static final ThreadLocal<Token> OWN = ThreadLocal.withInitial(Token::new);
    static Object[] tokens;
    static SoftReference<Item> cached;
    static Object plugin;

    public static void main(String[] arguments) throws Exception {
        LARGE[LARGE.length - 1] = 77;
        for (int i = 0; i < 1_000; i++) {
            LISTED.add(new Item(i));
        }
        cached = new SoftReference<>(new Item(-1));
        URL classes = Subject.class.getProtectionDomain().getCodeSource().getLocation();
        plugin = new URLClassLoader("plugins", new URL[] {classes}, null).loadClass("Subject$Plugin").getConstructor().newInstance();
        Item local = new Item(-2);
        if (Boolean.getBoolean("full")) {
            waitWithFullHeap();
            return;
        }
        for (List<long[]> hoard = new ArrayList<>(); arguments.length > 0; ) {
            hoard.add(new long[1 << 16]);
        }
        System.gc();
        dropCycle();
        OWN.get();
        tokens = new Object[] {new SoftReference<>(new Token()), new WeakReference<>(new Token()), new PhantomReference<>(new Token(), null)};
        System.out.println("ready");
        System.in.read();
        System.out.println(local.number);
    }

    private static void waitWithFullHeap() throws Exception {
        byte[] ready = "ready\n".getBytes();
        java.io.OutputStream out = new java.io.FileOutputStream(java.io.FileDescriptor.out);
        java.io.InputStream in = new java.io.FileInputStream(java.io.FileDescriptor.in);
        out.write(ready, 0, in.available());
        in.read(ready, 0, 0);
        for (int length = 1 << 16; length > 0; length /= 16) {
            try {
                for (Object[] link; ; plugin = link) {
                    link = new Object[length];
                    link[0] = plugin;
                }
            } catch (OutOfMemoryError e) {
                continue;
            }
        }
        out.write(ready, 0, ready.length);
        in.read(ready, 0, 1);
        plugin = null;
    }

    private static void dropCycle() {
        Item one = new Item(-3);
        one.partner = new Item(-4);
        one.partner.partner = one;
        plugin = new Object[] {plugin, one};
        ((Object[]) plugin)[1] = null;
    }
}
