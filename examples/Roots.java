import java.lang.ref.SoftReference;
import java.lang.ref.WeakReference;

/** Holds nodes in several ways, and then runs {@code jcmd} on itself with its own arguments. */
public class Roots {
    static class Node {
        Node partner;
    }

    static Node shared = new Node();
    static SoftReference<Node> soft = new SoftReference<>(new Node());
    static WeakReference<Node> weak = new WeakReference<>(new Node());

    static void dropCycle() {
        Node one = new Node();
        one.partner = new Node();
        one.partner.partner = one;
    }

    public static void main(String[] arguments) throws Exception {
        Node local = new Node();
        dropCycle();
        String jcmd = System.getProperty("java.home") + "/bin/jcmd";
        new ProcessBuilder(jcmd, "" + ProcessHandle.current().pid(), String.join(" ", arguments)).inheritIO().start().waitFor();
        local.partner = local;
    }
}
