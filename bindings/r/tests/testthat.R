library(testthat)
library(esemfit)

test_check("esemfit")
