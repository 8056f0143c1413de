/** One array of three megabytes. */
public class Large {
    public static void main(String[] arguments) {
        Object array = new byte[3 << 20];
        System.gc();
        java.lang.ref.Reference.reachabilityFence(array);
    }
}
