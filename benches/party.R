# Prints the accuracy of party's cforest on rows.csv, cross-validated by its `fold` column.
settings <- as.list(as.integer(commandArgs(trailingOnly = TRUE)))
names(settings) <- c("trees", "mtry")

suppressMessages(library(party))
set.seed(1)
rows <- read.csv("rows.csv")
fold <- rows$fold
rows$fold <- NULL
rows$target <- factor(rows$target)
controls <- cforest_unbiased(ntree = settings$trees, mtry = settings$mtry)
correct_counts <- sapply(unique(fold), function(test_fold) {
  forest <- cforest(target ~ ., data = rows[fold != test_fold, ], controls = controls)
  sum(predict(forest, newdata = rows[fold == test_fold, ]) == rows$target[fold == test_fold])
})
cat(sum(correct_counts) / nrow(rows))
