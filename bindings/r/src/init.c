/* Registers the functions of rust/src/lib.rs, which savvy exports as savvy_NAME__ffi. */

#include <stdint.h>

#include <R_ext/Rdynload.h>
#include <Rinternals.h>

/* savvy sets the lowest bit of a result that is an error message or a pending R unwind, so that R's longjmp happens
   here, after the Rust frames have returned. */
static SEXP unwrap_result(SEXP result) {
    if (((uintptr_t)result & 1) == 0) return result;
    SEXP failure = (SEXP)((uintptr_t)result & ~(uintptr_t)1);
    if (TYPEOF(failure) == CHARSXP) Rf_errorcall(R_NilValue, "%s", CHAR(failure));
    R_ContinueUnwind(failure);
}

/* Each entry has a name, a parameter count, the parameters and the arguments. */
#define FOR_EACH_ROUTINE(APPLY)                                                      \
    APPLY(create_call, 5, (SEXP a, SEXP b, SEXP c, SEXP d, SEXP e), (a, b, c, d, e)) \
    APPLY(start_call, 2, (SEXP a, SEXP b), (a, b))                                   \
    APPLY(start_query, 4, (SEXP a, SEXP b, SEXP c, SEXP d), (a, b, c, d))            \
    APPLY(poll_job, 2, (SEXP a, SEXP b), (a, b))                                     \
    APPLY(cancel_job, 1, (SEXP a), (a))                                              \
    APPLY(is_valid_pointer, 1, (SEXP a), (a))                                        \
    APPLY(list_options, 1, (SEXP a), (a))                                            \
    APPLY(list_fit_fields, 0, (void), ())

#define DEFINE_ROUTINE(name, count, parameters, arguments) \
    SEXP savvy_##name##__ffi parameters;                   \
    static SEXP name parameters { return unwrap_result(savvy_##name##__ffi arguments); }
#define DESCRIBE_ROUTINE(name, count, parameters, arguments) {"native_" #name, (DL_FUNC)&name, count},

FOR_EACH_ROUTINE(DEFINE_ROUTINE)

static const R_CallMethodDef ROUTINES[] = {FOR_EACH_ROUTINE(DESCRIBE_ROUTINE){NULL, NULL, 0}};

void R_init_esemfit(DllInfo *library) {
    R_registerRoutines(library, NULL, ROUTINES, NULL, NULL);
    R_useDynamicSymbols(library, FALSE);
    R_forceSymbols(library, TRUE);
}
