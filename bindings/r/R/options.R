# R arguments, in the library's or lavaan's spelling, as the library's options. The library judges their names and
# values.

# lavaan's names that differ from the library's by more than `.` for `_`.
lavaan_aliases <- c(
  group_equal = "equal",
  group_partial = "partial",
  group_label = "group_order",
  meanstructure = "means",
  likelihood = "convention",
  sample_nobs = "n",
  sampling_weights = "weights",
  geomin_epsilon = "epsilon",
  oblimin_gamma = "gamma",
  cf_gamma = "kappa",
  rstarts = "rotation_starts",
  row_weights = "kaiser"
)

#' Options of the procedures
#'
#' The procedures take their options through `...`. They are the options of the `esem` command, with `_` or `.` for
#' `-`, and the library validates them. `NULL` selects an option's default.
#'
#' @section Fitting:
#' * `estimator`: `"ml"`, `"mlm"`, `"mlr"`, `"gls"`, `"uls"`, `"wls"`, `"dwls"`, `"wlsmv"` or `"ulsmv"`, in either case.
#'   The default is `"mlr"`; `"ml"` for a covariance matrix; and `"wlsmv"` for ordinal items.
#' * `ordered`: the ordinal items, or `TRUE` for all. Ordered factors are ordinal without it.
#' * `parameterization`: `"delta"` or `"theta"`.
#' * `missing`: `"fiml"`, `"impute"`, `"pairwise"` or `"listwise"`.
#' * `std_lv`, `means`, `uncorrelated_factors`: logical values.
#' * `defaults`: `"sem"`, `"growth"` or `"none"`, for the parameters that lavaan's `sem()`, `growth()` and `lavaan()`
#'   add.
#' * `group`, `group_order`: the grouping column, and the order of its values.
#' * `repeated`: a list with the factors of each measure on successive occasions.
#' * `equal`, `partial`: the kinds of parameter that are equal across groups and occasions, and the exceptions.
#' * `convention`: `"standard"`, `"lavaan"` or `"wishart"`, for the use of N or N - 1.
#' * `na`: further missing codes, as a vector for all columns or as a list with an element for each column.
#' * `seed`, `threads`: see [esemfit-package].
#'
#' @section Rotation:
#' * `rotation`: the criterion, such as `"geomin"` (the default), `"quartimin"` or `"varimax"`.
#' * `target`: a matrix with the items as row names, the factors as column names, and `NA` for unspecified loadings.
#' * `epsilon`, `gamma`, `kappa`: the constants of geomin, oblimin and Crawford-Ferguson.
#' * `orthogonal`, `kaiser`: logical values.
#' * `rotation_starts`: the minimum number of random starts.
#' * `block_rotation`: a list of criteria, named by exploratory block.
#'
#' @section lavaan's names:
#' `std.lv`, `group.equal`, `group.partial`, `group.label`, `meanstructure` and `likelihood` are accepted. So are
#' `rotation.args`, or a list as `rotation`, with `orthogonal`, `target`, `target.mask`, `geomin.epsilon`,
#' `oblimin.gamma`, `cf.gamma`, `rstarts` and `row.weights`.
#'
#' In place of `data`, specify `sample.cov` (a matrix with names, or a list with one for each group), `sample.nobs` and
#' optionally `sample.mean`.
#'
#' Three defaults differ from lavaan's. For its numbers, specify `estimator = "ML"`, `missing = "listwise"` and
#' `convention = "lavaan"`.
#'
#' @param procedure The name of a procedure: `"fit"`, `"report"`, `"rotate"`, `"assess"`, `"cutoffs"`, `"compare"`,
#'   `"invariance"`, `"factors"`, `"models"`, `"search"`, `"scores"`, `"bootstrap"`, `"within_cfa"`, `"power"`,
#'   `"simulate"`, `"study"` or `"merge"`.
#' @return The names of all options of `procedure`.
#' @examples
#' list_options("bootstrap")
#' @export
list_options <- function(procedure = "fit") {
  if (!is_string(procedure)) stop_type("procedure", "one string", procedure)
  stop_if_error(.Call(native_list_options, procedure))
}

to_identifiers <- function(names) {
  gsub(".", "_", names, fixed = TRUE)
}

resolve_aliases <- function(identifiers) {
  is_alias <- identifiers %in% names(lavaan_aliases)
  identifiers[is_alias] <- lavaan_aliases[identifiers[is_alias]]
  identifiers
}

validate_argument_names <- function(arguments, name) {
  if (length(arguments) > 0L && (is.null(names(arguments)) || !all(nzchar(names(arguments))))) {
    stop_argument(name, "every option requires a name")
  }
}

# Returns `values` and `typed_names`, which are both named by the library's identifiers.
convert_options <- function(arguments) {
  if (length(arguments) == 0L) {
    return(list(values = list(), typed_names = list()))
  }
  arguments <- flatten_rotation_arguments(arguments)
  typed_names <- names(arguments)
  identifiers <- to_identifiers(typed_names)
  for (index in seq_along(arguments)) {
    arguments[index] <- list(convert_option(arguments[[index]], identifiers[[index]], typed_names[[index]]))
  }
  identifiers <- resolve_aliases(identifiers)
  duplicate <- anyDuplicated(identifiers)
  if (duplicate > 0L) {
    first_name <- typed_names[[match(identifiers[[duplicate]], identifiers)]]
    stop_argument(typed_names[[duplicate]], "this option is already specified as `", first_name, "`")
  }
  typed_names <- as.list(typed_names)
  names(arguments) <- names(typed_names) <- identifiers
  list(values = arguments, typed_names = typed_names)
}

# Translates lavaan's values.
convert_option <- function(value, identifier, typed_name) {
  value <- normalise_value(value, typed_name)
  if (is.null(value)) {
    return(NULL)
  }
  switch(identifier,
    ordered = if (isTRUE(value)) "all" else if (!isFALSE(value)) value,
    group_equal = ,
    group_partial = if (!identical(value, "")) value,
    meanstructure = if (!identical(value, "default")) value,
    likelihood = if (select_choice(value, c("normal", "wishart"), typed_name) == "wishart") value,
    row_weights = select_choice(value, c("none", "kaiser"), typed_name) == "kaiser",
    out = convert_path(value, typed_name),
    target = convert_target(value, typed_name),
    value
  )
}

normalise_value <- function(value, name) {
  if (is.character(value) || is.factor(value)) {
    encode_text(as.character(value), name)
  } else if (is.list(value) && !is.data.frame(value)) {
    if (!is.null(names(value))) names(value) <- encode_text(names(value), name)
    lapply(value, normalise_value, name)
  } else {
    value
  }
}

convert_target <- function(target, name) {
  if (is.character(target)) {
    return(convert_path(target, name))
  }
  if (is.data.frame(target)) target <- as.matrix(target)
  if (!is.matrix(target) || !(is.numeric(target) || is.logical(target))) {
    stop_type(name, "a numeric matrix or a path", target)
  }
  storage.mode(target) <- "double"
  dimnames(target) <- normalise_value(dimnames(target), name)
  target
}

# Moves the elements of `rotation.args`, or of a list as `rotation`, to the top level.
flatten_rotation_arguments <- function(arguments) {
  is_nested <- names(arguments) %in% c("rotation.args", "rotation_args")
  is_nested <- is_nested | (names(arguments) == "rotation" & vapply(arguments, is.list, NA))
  if (!any(is_nested)) {
    return(arguments)
  }
  flattened <- arguments[!is_nested]
  for (name in names(arguments)[is_nested]) {
    nested <- arguments[[name]]
    if (!is.null(nested) && !is.list(nested)) stop_type(name, "a list", nested)
    if (name == "rotation" && length(nested) > 0L && !isTRUE(nzchar(names(nested)[1L]))) {
      nested <- c(list(rotation = nested[[1L]]), nested[-1L])
    }
    validate_argument_names(nested, name)
    flattened <- c(flattened, nested)
  }
  apply_target_mask(flattened)
}

# In lavaan's `target.mask`, 0 marks an unspecified loading.
apply_target_mask <- function(arguments) {
  index <- match("target_mask", to_identifiers(names(arguments)))
  if (is.na(index)) {
    return(arguments)
  }
  mask <- arguments[[index]]
  if (!is.matrix(mask) || anyNA(mask) || !identical(dim(mask), dim(arguments[["target"]]))) {
    stop_argument(names(arguments)[[index]], "expected a matrix of 0 and 1 with the dimensions of `target`")
  }
  arguments[["target"]][mask == 0] <- NA
  arguments[-index]
}
