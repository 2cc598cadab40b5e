# lintr recognises only the generics that a package imports, and broom prescribes the dotted argument names.
# nolint start: object_name_linter.

#' Tidy a fit
#'
#' Methods for broom's generics, with the columns that broom returns for lavaan's fits.
#'
#' @param x A fit from [esem()].
#' @param conf.int Whether to add the columns `conf.low` and `conf.high`.
#' @param conf.level Their confidence level.
#' @param ... Ignored.
#' @return `tidy()` returns a data frame with a row for each parameter. `glance()` returns one row, in which the
#'   chi-square is scaled and the indices are robust or scaled if the estimator provides those.
#' @examplesIf requireNamespace("generics", quietly = TRUE)
#' fit <- esem("visual =~ x1 + x2 + x3 + x9", holzinger)
#' generics::tidy(fit, conf.int = TRUE)
#' generics::glance(fit)
#' @exportS3Method generics::tidy
tidy.esem_fit <- function(x, conf.int = FALSE, conf.level = 0.95, ...) {
  parameters <- parameter_estimates(x)
  table <- data.frame(
    term = trimws(paste(parameters$lhs, parameters$op, parameters$rhs)),
    op = parameters$op,
    group = parameters$group,
    label = parameters$label,
    estimate = parameters$est,
    std.error = parameters$se,
    statistic = parameters$z,
    p.value = parameters$pvalue,
    std.all = parameters$std_all
  )
  if (conf.int) table[c("conf.low", "conf.high")] <- compute_intervals(parameters, conf.level, "conf.level")
  table
}

#' @rdname tidy.esem_fit
#' @exportS3Method generics::glance
glance.esem_fit <- function(x, ...) {
  indices <- if (x$converged) fit_measures(x) else numeric()
  get_index <- function(name) unname(indices[name])
  test_suffix <- if (is.na(get_index("chisq_scaled"))) "" else "_scaled"
  get_primary_index <- function(name) x$leading[[name]] %||% NA_real_
  data.frame(
    chisq = get_index(paste0("chisq", test_suffix)),
    df = get_index(paste0("df", test_suffix)),
    p.value = get_index(paste0("pvalue", test_suffix)),
    cfi = get_primary_index("cfi"),
    tli = get_primary_index("tli"),
    rmsea = get_primary_index("rmsea"),
    rmsea.conf.low = get_primary_index("rmsea_ci_lower"),
    rmsea.conf.high = get_primary_index("rmsea_ci_upper"),
    srmr = get_index("srmr"),
    agfi = get_index("agfi"),
    logLik = get_index("logl"),
    AIC = get_index("aic"),
    BIC = get_index("bic"),
    npar = get_index("npar"),
    converged = x$converged,
    estimator = x$estimator,
    ngroups = nrow(x$groups),
    nobs = x$n
  )
}

# nolint end
