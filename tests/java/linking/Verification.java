// flags: --add-exports=java.base/jdk.internal.org.objectweb.asm=ALL-UNNAMED
// until: 21
package linking;

import static support.Show.outcome;

import java.util.function.Consumer;
import jdk.internal.org.objectweb.asm.Label;
import jdk.internal.org.objectweb.asm.MethodVisitor;
import jdk.internal.org.objectweb.asm.Opcodes;
import support.Assembler;

/** The verifier runs at linking, for old and new class files, and loads the classes that it must compare. */
public class Verification implements Opcodes {
    static void check(String label, Consumer<MethodVisitor> body) {
        for (int version : new int[] {V1_1, V1_6, V17}) {
            outcome(label + " " + (version & 0xff), () -> new Assembler(version).run(body));
        }
    }

    static void passAs(MethodVisitor code, String actual, String owner, String method, String wanted) {
        code.visitInsn(ACONST_NULL);
        code.visitTypeInsn(CHECKCAST, actual);
        code.visitMethodInsn(INVOKESTATIC, owner, method, "(L" + wanted + ";)V", false);
    }

    public static void takeNumber(Number number) {}

    public static void takeRunnable(Runnable runnable) {}

    public static void main(String[] arguments) {
        String self = "linking/Verification";
        check("empty", code -> {});
        check("underflow", code -> code.visitInsn(POP));
        check("overflow", code -> {
            for (int i = 0; i < 5; i++) code.visitInsn(ICONST_0);
        });
        check("int as reference", code -> {
            code.visitInsn(ICONST_1);
            code.visitInsn(ATHROW);
        });
        check("half a long", code -> {
            code.visitInsn(LCONST_1);
            code.visitVarInsn(LSTORE, 0);
            code.visitVarInsn(ILOAD, 1);
        });
        check("unconstructed", code -> {
            code.visitTypeInsn(NEW, "java/lang/Object");
            code.visitMethodInsn(INVOKEVIRTUAL, "java/lang/Object", "hashCode", "()I", false);
        });
        check("subclass", code -> passAs(code, "java/lang/Integer", self, "takeNumber", "java/lang/Number"));
        check("unrelated", code -> passAs(code, "java/lang/String", self, "takeNumber", "java/lang/Number"));
        check("any class as an interface", code -> passAs(code, "java/lang/String", self, "takeRunnable", "java/lang/Runnable"));
        check("missing", code -> passAs(code, "Missing", self, "takeNumber", "java/lang/Number"));
        check("protected", code -> {
            code.visitLdcInsn("text");
            code.visitMethodInsn(INVOKEVIRTUAL, "java/lang/Object", "clone", "()Ljava/lang/Object;", false);
        });
        check("subroutine", code -> {
            Label subroutine = new Label();
            code.visitJumpInsn(JSR, subroutine);
            code.visitInsn(RETURN);
            code.visitLabel(subroutine);
            code.visitVarInsn(ASTORE, 0);
            code.visitVarInsn(RET, 0);
        });
        check("branch without a stack map", code -> {
            Label end = new Label();
            code.visitJumpInsn(GOTO, end);
            code.visitLabel(end);
        });
    }
}
