/* Has the JVM end the process, by System.exit or, given an argument, by FatalError. */

#include <jni.h>
#include <stdio.h>
#include <unistd.h>

static void on_exit_hook(jint status) { printf("exit hook %d\n", status); }

static void on_abort_hook(void) {
    puts("abort hook");
    fflush(stdout);
    _exit(0);
}

int main(int argc, char **argv) {
    JavaVM *vm;
    JNIEnv *env;
    JavaVMOption options[] = {{"exit", on_exit_hook}, {"abort", on_abort_hook}};
    JavaVMInitArgs arguments = {JNI_VERSION_10, 2, options, JNI_FALSE};
    if (JNI_CreateJavaVM(&vm, (void **)&env, &arguments) != JNI_OK) return 1;
    if (argc > 1) (*env)->FatalError(env, argv[1]);
    jclass system = (*env)->FindClass(env, "java/lang/System");
    (*env)->CallStaticVoidMethod(env, system, (*env)->GetStaticMethodID(env, system, "exit", "(I)V"), 7);
    return 2;
}
