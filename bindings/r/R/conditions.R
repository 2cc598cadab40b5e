# Errors, warnings and the validation of arguments that do not reach the library.

stop_argument <- function(name, ...) {
  stop(errorCondition(paste0("`", name, "`: ", ...), class = c("esem_argument_error", "esem_error")))
}

stop_type <- function(name, expected, value) {
  stop_argument(name, "expected ", expected, ", got an object of class ", class(value)[[1L]])
}

signal_warning <- function(message) {
  warning(warningCondition(message, class = "esem_warning"))
}

# Native functions return the library's errors as conditions.
stop_if_error <- function(value) {
  if (inherits(value, "esem_error")) stop(value)
  value
}

is_string <- function(value) {
  is.character(value) && length(value) == 1L && !is.na(value)
}

# The native layer reads every string as UTF-8.
encode_text <- function(text, name) {
  text <- enc2utf8(text)
  if (!all(validUTF8(text))) {
    stop_argument(name, "the text is not valid in its declared encoding; convert it with iconv()")
  }
  text
}

convert_path <- function(path, name) {
  if (!is_string(path)) stop_type(name, "one path", path)
  encode_text(path.expand(path), name)
}

select_choice <- function(value, choices, name) {
  if (!is_string(value) || !value %in% choices) {
    stop_argument(name, "expected one of ", toString(choices), ", got ", deparse1(value))
  }
  value
}

# A method has `...` because its generic does, but must not ignore a misspelt argument.
reject_arguments <- function(...) {
  if (...length() > 0L) {
    name <- c(...names(), "")[[1L]]
    stop_argument(if (nzchar(name)) name else "...", "this method has no such argument")
  }
}
