#' Methods for a fit
#'
#' @param object,x A fit from [esem()].
#' @param ... For `summary()`, the options `details`, `modindices` and `tests`; lavaan's `fit.measures`, `standardized`
#'   and `rsquare` are accepted and have no effect. For `anova()`, further fits, and the option `test`. For `predict()`,
#'   the options of [compute_scores()]. For `update()`, the arguments of [esem()] to change.
#' @param parm The names or positions of free parameters, as in `coef()`.
#' @param level The confidence level.
#' @param newdata The rows to score, or `NULL` for those of the fit.
#' @param type `"raw"` for residual covariances, or `"cor"` for residual correlations.
#' @param model Syntax that replaces the model.
#' @param add Syntax to append to the model.
#' @param evaluate Whether to fit the model, or to return the call.
#' @return
#' * `summary()`: the report, as from the command.
#' * `coef()`, `vcov()`, `confint()`: the free estimates, their covariance matrix and their Wald intervals. They are
#'   named by term, such as `visual=~x2`, also where a parameter has a label.
#' * `anova()`: a table of the models by ascending degrees of freedom, each tested against the one before it. Under a
#'   robust estimator the differences are scaled.
#' * `predict()`: a matrix of factor scores, with a row for each row of the data.
#' * `residuals()`: a list with `type`, `cov` and, with a mean structure, `mean`; or one such list for each group.
#' * `logLik()`, `nobs()`: the log-likelihood, which [AIC()] and [BIC()] use, and the number of cases.
#' * `update()`: a new fit.
#' @seealso [plot.esem_fit()], [tidy.esem_fit()]
#' @examples
#' fit <- esem("visual =~ x1 + x2 + x3; speed =~ x7 + x8 + x9", holzinger)
#' confint(fit, "visual=~x2")
#' head(predict(fit))
#' revised <- update(fit, add = "visual =~ x9")
#' anova(fit, revised)
#' @name esem_fit
NULL

#' @rdname esem_fit
#' @export
print.esem_fit <- function(x, ...) {
  status <- if (x$converged) "" else ", not converged"
  cat(sprintf("A fit by %s to %d cases%s\n", x$estimator, x$n, status))
  if (x$converged) {
    indices <- fit_measures(x)
    is_scaled <- !is.na(indices["chisq_scaled"])
    test <- indices[paste0(c("chisq", "df", "pvalue"), if (is_scaled) "_scaled")]
    label <- if (is_scaled) "Scaled chi-square" else "Chi-square"
    cat(sprintf("%s = %.3f, df = %.0f, p = %.3g\n", label, test[[1L]], test[[2L]], test[[3L]]))
  }
  invisible(x)
}

#' @rdname esem_fit
#' @export
summary.esem_fit <- function(object, ...) {
  arguments <- list(...)
  arguments[c("fit.measures", "fit_measures", "standardized", "rsquare")] <- NULL
  structure(run_query(request_report(object, arguments)$pointer, "report"), class = "esem_summary")
}

#' @export
print.esem_summary <- function(x, ...) {
  cat(x)
  invisible(x)
}

#' @rdname esem_fit
#' @export
coef.esem_fit <- function(object, ...) {
  reject_arguments(...)
  vapply(object$coefficients, function(estimate) estimate %||% NA_real_, 0)
}

#' @rdname esem_fit
#' @export
vcov.esem_fit <- function(object, ...) {
  reject_arguments(...)
  object$parameter_covariance
}

#' @rdname esem_fit
#' @export
confint.esem_fit <- function(object, parm, level = 0.95, ...) {
  reject_arguments(...)
  parameters <- object$parameters
  intervals <- compute_intervals(parameters[parameters$free, ], level, "level")
  rownames(intervals) <- names(coef(object))
  if (missing(parm)) {
    return(intervals)
  }
  is_known <- parm %in% if (is.character(parm)) rownames(intervals) else seq_len(nrow(intervals))
  if (!all(is_known)) stop_argument("parm", "there is no free parameter `", parm[!is_known][[1L]], "`; see coef(fit)")
  intervals[parm, , drop = FALSE]
}

compute_intervals <- function(parameters, level, argument) {
  if (!is.numeric(level) || !isTRUE(level > 0 & level < 1)) {
    stop_argument(argument, "expected a number between 0 and 1, got ", deparse1(level))
  }
  probabilities <- (1 + c(-level, level)) / 2
  # Estimates that are pooled over imputations have degrees of freedom.
  df <- parameters[["df"]] %||% Inf
  intervals <- parameters$est + outer(parameters$se * stats::qt(probabilities[[2L]], df), c(-1, 1))
  colnames(intervals) <- paste(format(100 * probabilities, trim = TRUE, digits = 3L), "%")
  intervals
}

#' @rdname esem_fit
#' @export
anova.esem_fit <- function(object, ...) {
  arguments <- list(object, ...)
  is_fit <- vapply(arguments, inherits, NA, "esem_fit")
  fits <- arguments[is_fit]
  names(fits) <- name_fits(as.list(substitute(list(object, ...)))[-1L][is_fit])
  fits <- fits[order(vapply(fits, fit_measures, 0, "df"))]
  options <- arguments[!is_fit]
  if ("method" %in% names(options)) names(options)[names(options) == "method"] <- "test"
  models <- run_query(run_procedure("compare", options, convert_models(fits, "...", "model"))$pointer, "values")$models

  columns <- c(
    Df = "fit_df", AIC = "fit_aic", BIC = "fit_bic", Chisq = "fit_chisq",
    "Chisq diff" = "chisq_diff", "Df diff" = "df_diff", "Pr(>Chisq)" = "pvalue_diff"
  )
  table <- stats::setNames(models[columns], names(columns))
  rownames(table) <- models$name
  tests <- unique(stats::na.omit(models[["test"]]))
  heading <- paste0("Chi-square difference test", if (length(tests) > 0L) paste0(" (", toString(tests), ")"), "\n")
  structure(table, heading = heading, class = c("anova", "data.frame"))
}

# Names each fit by its argument's name, by its variable, or by its position.
name_fits <- function(expressions) {
  names <- names(expressions) %||% character(length(expressions))
  for (index in which(!nzchar(names))) {
    names[[index]] <- if (is.name(expressions[[index]])) as.character(expressions[[index]]) else paste("model", index)
  }
  make.unique(names)
}

#' @rdname esem_fit
#' @export
predict.esem_fit <- function(object, newdata = NULL, ...) {
  as.matrix(compute_scores(object, newdata, ...))
}

#' @rdname esem_fit
#' @export
residuals.esem_fit <- function(object, type = "raw", ...) {
  reject_arguments(...)
  type <- select_choice(type, c("raw", "cor"), "type")
  covariances <- if (type == "raw") object$residuals else object$correlation_residuals
  describe_group <- function(covariance, means) {
    c(list(type = type, cov = covariance), if (type == "raw" && length(means) > 0L) list(mean = unlist(means)))
  }
  if (is.list(covariances)) {
    Map(describe_group, covariances, object$mean_residuals)
  } else {
    describe_group(covariances, object$mean_residuals)
  }
}

#' @rdname esem_fit
#' @export
logLik.esem_fit <- function(object, ...) {
  indices <- fit_measures(object)
  if (is.na(indices["logl"])) stop_argument("object", "the estimator ", object$estimator, " has no likelihood")
  structure(indices[["logl"]], df = indices[["npar"]], nobs = object$n, class = "logLik")
}

#' @rdname esem_fit
#' @export
nobs.esem_fit <- function(object, ...) {
  object$n
}

#' @rdname esem_fit
#' @export
update.esem_fit <- function(object, model = NULL, add = NULL, ..., evaluate = TRUE) {
  call <- object$call
  if (is.null(call)) stop_argument("object", "only a fit that esem() has returned can be updated")
  original <- get_state(object)$request$models[[1L]]
  call$model <- model %||% original$value
  if (!is.null(add)) {
    input <- convert_model(call$model)
    call$model <- c(if (input$kind == "path") readLines(input$value, encoding = "UTF-8") else input$value, add)
  }
  changes <- match.call(expand.dots = FALSE)$...
  validate_argument_names(changes, "...")
  is_replaced <- resolve_aliases(to_identifiers(names(call))) %in% resolve_aliases(to_identifiers(names(changes)))
  call <- as.call(c(as.list(call)[!is_replaced], Filter(Negate(is.null), changes)))
  if (evaluate) eval(call, parent.frame()) else call
}
