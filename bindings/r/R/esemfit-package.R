#' @description
#' [esem()] fits a model, and [assess()] judges its fit. `vignette("esemfit")` is a tutorial.
#'
#' @section Conditions:
#' Every error has the class `esem_error`, and most have one of the subclasses `esem_argument_error`,
#' `esem_model_error`, `esem_data_error`, `esem_convergence_error` and `esem_file_error`. A problem that still leaves a
#' result, such as a negative variance, is a warning of class `esem_warning`.
#'
#' @section Long runs:
#' A simulation can be interrupted. It shows its progress if `getOption("esemfit.progress", interactive())` is `TRUE`.
#'
#' @section Random numbers and threads:
#' Results depend on the option `seed`, which is 1 by default, and never on the option `threads`, which is all cores by
#' default. No function reads or changes R's random state, so [set.seed()] has no effect. Within
#' [parallel::mclapply()], specify `threads = 1`.
#'
#' @useDynLib esemfit, .registration = TRUE
#' @importFrom stats anova coef confint logLik nobs predict residuals update vcov
#' @importFrom utils .DollarNames
"_PACKAGE"

#' Holzinger and Swineford's nine ability tests
#'
#' The scores of 301 children in two schools on tests of visual (`x1` to `x3`), verbal (`x4` to `x6`) and speed (`x7` to
#' `x9`) abilities.
#'
#' @format A data frame with 301 rows and the columns `sex` (1 or 2), `ageyr` (years), `school`, and `x1` to `x9`.
#' @source Holzinger, K. J., and Swineford, F. (1939). *A study in factor analysis: The stability of a bi-factor
#'   solution*. University of Chicago. As distributed with lavaan: Rosseel, Y. (2012). *Journal of Statistical
#'   Software*, 48(2).
#' @usage holzinger
#' @docType data
#' @name holzinger
NULL
