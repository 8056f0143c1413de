/** A frame at work: arithmetic, a call into Java and a call into native code. */
public class Multiply {
    static int multiply(int a, int b) {
        int product = a * b;
        return product;
    }

    public static void main(String[] arguments) {
        multiply(6, 7);
        System.nanoTime();
    }
}
