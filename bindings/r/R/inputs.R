# Models and data as the inputs that src/rust/src/inputs.rs reads: lists with a `kind` and a `value`.

summary_arguments <- c("sample_cov", "sample_nobs", "sample_mean")

# `argument` names the model in errors, and `name` in results.
convert_model <- function(model, argument = "model", name = argument) {
  if (missing(model)) stop_argument(argument, "this argument is required")
  if (inherits(model, "esem_fit")) {
    return(list(kind = "fit", name = name, value = model))
  }
  if (!is.character(model) || anyNA(model)) stop_type(argument, "text, a path or a fit", model)
  text <- encode_text(paste(model, collapse = "\n"), argument)
  if (is_path(text)) create_path_input(text, argument) else list(kind = "text", name = name, value = text)
}

# Model syntax and designs contain `=` or `~`, or several lines. An absent file is recognised by its extension.
is_path <- function(text) {
  is_short_line <- nchar(text, "bytes") < 1024L && !grepl("\n", text, fixed = TRUE)
  is_short_line && (file.exists(text) || grepl("^~?[^=~]*\\.[a-z]{3,4}$", text))
}

create_path_input <- function(path, argument) {
  list(kind = "path", value = convert_path(path, argument))
}

# Returns the inputs of a list of models, named by the list's names or by position.
convert_models <- function(models, argument, prefix) {
  if (is.null(models)) {
    return(list())
  }
  if (inherits(models, "esem_fit") || !is.list(models)) models <- list(models)
  names <- names(models) %||% character(length(models))
  names[!nzchar(names)] <- paste(prefix, which(!nzchar(names)))
  unname(Map(convert_model, models, argument, encode_text(names, argument)))
}

# Columns that are not among `required_columns` become NULL, so they are neither converted nor stored with a fit.
convert_data <- function(data, required_columns = NULL, argument = "data") {
  if (is.null(data)) {
    return(NULL)
  }
  if (is.matrix(data)) {
    if (is.null(colnames(data))) stop_argument(argument, "a matrix requires column names")
    if (identical(rownames(data), colnames(data))) {
      stop_argument(argument, "this is a covariance matrix; specify it as `sample.cov`, with `sample.nobs`")
    }
    data <- as.data.frame(data)
  }
  if (is.character(data)) {
    return(create_path_input(data, argument))
  }
  if (!is.data.frame(data)) stop_type(argument, "a data frame, a matrix or a path", data)
  list(kind = "frame", value = convert_columns(data, required_columns, argument))
}

convert_columns <- function(data, required_columns, argument) {
  names <- encode_text(as.character(names(data)), argument)
  # The library normalises Unicode, so a name outside ASCII may match a different sequence of bytes.
  is_required <- is.null(required_columns) | names %in% required_columns | Encoding(names) != "unknown"
  columns <- vector("list", length(names))
  for (index in which(is_required)) {
    column <- .subset2(data, index)
    is_plain <- is.numeric(column) && is.null(attributes(column))
    columns[index] <- list(if (is_plain) column else convert_column(column, names[[index]]))
  }
  names(columns) <- names
  columns
}

# Returns NULL for a type that the library cannot read, which is an error only if an analysis uses the column.
convert_column <- function(column, name) {
  if (NCOL(column) != 1L || !is.atomic(column)) {
    NULL
  } else if (is.factor(column)) {
    attr(column, "levels") <- encode_text(levels(column), name)
    column
  } else if (inherits(column, "haven_labelled")) {
    convert_labelled_column(column, name)
  } else if (is.character(column)) {
    encode_text(as.character(column), name)
  } else if (is.numeric(column) || is.logical(column)) {
    as.double(column)
  }
}

# Applies SPSS's user-missing values. The tagged missing values of Stata are already NA.
convert_labelled_column <- function(column, name) {
  values <- as.vector(unclass(column))
  is_missing <- values %in% attr(column, "na_values", exact = TRUE)
  missing_range <- attr(column, "na_range", exact = TRUE)
  if (!is.null(missing_range)) {
    is_missing <- is_missing | (values >= missing_range[[1L]] & values <= missing_range[[2L]])
  }
  values[which(is_missing)] <- NA
  if (is.character(values)) {
    return(encode_text(values, name))
  }
  values <- as.double(values)
  labels <- attr(column, "labels", exact = TRUE)
  labels <- labels[!is.na(labels)]
  if (length(labels) > 0L) {
    attr(values, "labels") <- stats::setNames(as.double(labels), encode_text(names(labels), name))
  }
  values
}

# Converts lavaan's `sample.cov`, `sample.nobs` and `sample.mean`, which `arguments` holds under their typed names.
convert_summaries <- function(arguments) {
  indices <- match(summary_arguments, to_identifiers(names(arguments)))
  typed_names <- ifelse(is.na(indices), chartr("_", ".", summary_arguments), names(arguments)[indices])
  names(typed_names) <- c("covariance", "n", "means")
  values <- stats::setNames(arguments[indices], names(typed_names))

  has_groups <- is.list(values$covariance) && !is.data.frame(values$covariance)
  covariances <- if (has_groups) values$covariance else list(values$covariance)
  group_count <- length(covariances)
  sizes <- unlist(values$n)
  if (length(sizes) != group_count || !are_counts(sizes)) {
    stop_argument(typed_names[["n"]], "expected the number of cases of each matrix, got ", deparse1(values$n))
  }
  means <- if (is.list(values$means)) values$means else rep(list(values$means), group_count == 1L)
  if (is.null(values$means)) means <- vector("list", group_count)
  if (length(means) != group_count) stop_argument(typed_names[["means"]], "expected one vector for each matrix")

  groups <- unname(Map(convert_summary, covariances, sizes, means, list(typed_names)))
  if (group_count > 1L) {
    names(groups) <- encode_text(names(covariances) %||% paste("Group", seq_len(group_count)), "sample.cov")
  }
  list(kind = "summaries", value = groups)
}

are_counts <- function(values) {
  is.numeric(values) && isTRUE(all(values >= 0 & values <= .Machine$integer.max & values == round(values)))
}

convert_summary <- function(covariance, n, means, typed_names) {
  argument <- typed_names[["covariance"]]
  if (is.data.frame(covariance)) covariance <- as.matrix(covariance)
  if (!is.matrix(covariance) || !is.numeric(covariance)) stop_type(argument, "a numeric matrix", covariance)
  names <- colnames(covariance) %||% rownames(covariance)
  if (is.null(names) || nrow(covariance) != ncol(covariance)) {
    stop_argument(argument, "expected a square matrix with the variables' names as dimnames")
  }
  if (!is.null(means)) means <- align_means(means, names, typed_names[["means"]])
  list(covariance = as.double(covariance), names = encode_text(names, argument), n = as.integer(n), means = means)
}

align_means <- function(means, variables, argument) {
  if (!is.numeric(means)) stop_type(argument, "a numeric vector", means)
  if (!is.null(names(means))) means <- means[variables]
  if (length(means) != length(variables) || anyNA(means)) {
    stop_argument(argument, "expected a mean for each of ", toString(variables))
  }
  as.double(means)
}
