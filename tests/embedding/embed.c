/* Starts a JVM and asks it for three properties. An argument is an option that the JVM must refuse first. */

#include <jni.h>
#include <stdio.h>

static const char *property(JNIEnv *env, const char *name) {
    jclass system = (*env)->FindClass(env, "java/lang/System");
    jmethodID get = (*env)->GetStaticMethodID(env, system, "getProperty", "(Ljava/lang/String;)Ljava/lang/String;");
    jstring value = (*env)->CallStaticObjectMethod(env, system, get, (*env)->NewStringUTF(env, name));
    return (*env)->GetStringUTFChars(env, value, NULL);
}

int main(int argc, char **argv) {
    JavaVM *vm, *found;
    JNIEnv *env;
    jsize count;
    JavaVMOption bad = {argv[1]}, good = {"-Dgreeting=embedded"};
    JavaVMInitArgs refused = {JNI_VERSION_10, 1, &bad, JNI_FALSE}, arguments = {JNI_VERSION_10, 1, &good, JNI_FALSE};
    if (argc > 1 && JNI_CreateJavaVM(&vm, (void **)&env, &refused) == JNI_OK) return 1;
    if (JNI_CreateJavaVM(&vm, (void **)&env, &arguments) != JNI_OK) return 2;
    if (JNI_CreateJavaVM(&found, (void **)&env, &arguments) != JNI_EEXIST) return 3;
    if (JNI_GetCreatedJavaVMs(&found, 1, &count) != JNI_OK || count != 1 || found != vm) return 4;

    printf("%s in %s on %s\n", property(env, "greeting"), property(env, "java.vm.name"), property(env, "java.specification.version"));
    return (*vm)->DestroyJavaVM(vm);
}
