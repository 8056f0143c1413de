package library;

/** Math stays within its error bound where reducing the argument cancels nearly every bit. */
public class Trigonometry {
    static boolean isNear(double actual, double exact) {
        return Math.abs(actual - exact) <= 2 * Math.ulp(exact);
    }

    public static void main(String[] args) {
        // The double that comes nearest to a multiple of pi/2, and its multiples by powers of two.
        for (int doublings = 0; doublings < 4; doublings++) {
            double x = Math.scalb(6381956970095103.0, 797 + doublings);
            System.out.println(isNear(Math.sin(x), StrictMath.sin(x)) + " " + isNear(Math.cos(x), StrictMath.cos(x)) + " "
                    + isNear(Math.tan(x), StrictMath.tan(x)));
        }
    }
}
