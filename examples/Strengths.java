import java.lang.ref.PhantomReference;
import java.lang.ref.Reference;
import java.lang.ref.ReferenceQueue;
import java.lang.ref.SoftReference;
import java.lang.ref.WeakReference;

/** What each strength of reference survives. */
public class Strengths {
    public static void main(String[] arguments) {
        Reference<?> soft = new SoftReference<>(new Object());
        Reference<?> weak = new WeakReference<>(new Object());
        Reference<?> phantom = new PhantomReference<>(new Object(), new ReferenceQueue<>());
        Runnable show = () -> System.out.println("cleared: soft " + soft.refersTo(null) + ", weak " + weak.refersTo(null) + ", phantom " + phantom.refersTo(null));
        show.run();
        System.gc();
        show.run();
        try {
            arguments = new String[100_000_000];
        } catch (OutOfMemoryError e) {
            show.run();
        }
    }
}
