/* Calls every function of the header, with valid and invalid arguments.
 * tests/native/test_embedding.py runs it on a tree that predicts "expensive" if colour is "red" and
 * size >= 7, and "cheap" otherwise. */

#include <assert.h>
#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "bosky.h"

#define ASSERT_OK(call) assert((call) == BOSKY_STATUS_OK)
#define ASSERT_FAILS(call, status, substring) \
    assert((call) == BOSKY_STATUS_##status && strstr(bosky_last_error(), substring))

static void test_loading(const char *path) {
    static uint8_t bytes[1 << 16];
    FILE *file = fopen(path, "rb");
    size_t len = fread(bytes, 1, sizeof bytes, file);
    fclose(file);

    BoskyModel *model;
    ASSERT_OK(bosky_load_bytes(bytes, len, 1, &model));
    bosky_free(model);
    ASSERT_FAILS(bosky_load_bytes(bytes, len - 1, 1, &model), BAD_FILE, "truncated");
    assert(model == NULL);
    bosky_free(model);
    ASSERT_FAILS(bosky_load_bytes(NULL, 0, 1, &model), BAD_FILE, "not a bosky model");
    ASSERT_FAILS(bosky_load_bytes(NULL, len, 1, &model), BAD_ARGUMENT, "bytes is null");
    bytes[8] = 200;
    ASSERT_FAILS(bosky_load_bytes(bytes, len, 1, &model), NEWER_FILE, "version 200");
    ASSERT_FAILS(bosky_load("missing.bosky", 1, &model), IO, "missing.bosky");
    ASSERT_FAILS(bosky_load(NULL, 1, &model), BAD_ARGUMENT, "path is null");
    ASSERT_FAILS(bosky_load(path, 1, NULL), BAD_ARGUMENT, "out is null");
}

static void test_schema(const BoskyModel *model) {
    BoskyInfo info;
    ASSERT_OK(bosky_info(model, &info));
    assert(info.task == BOSKY_TASK_CLASSIFICATION && isnan(info.outlier_below));
    assert(info.columns == 2 && info.outputs == 1 && info.width == 2 && info.trees == 1);
    ASSERT_FAILS(bosky_info(NULL, &info), BAD_ARGUMENT, "model is null");

    size_t index, class_count;
    BoskyColumn column;
    ASSERT_OK(bosky_find_column(model, "colour", &index));
    ASSERT_OK(bosky_column(model, index, &column));
    assert(index == 1 && !strcmp(column.name, "colour"));
    assert(column.kind == BOSKY_KIND_CATEGORY && column.levels == 2 && column.unit == 0);
    ASSERT_FAILS(bosky_column(model, 2, &column), BAD_ARGUMENT, "column index 2 is out of range");
    ASSERT_FAILS(bosky_find_column(model, "shade", &index), BAD_ARGUMENT, "'shade'");
    ASSERT_FAILS(bosky_find_column(model, "\xff", &index), BAD_ARGUMENT, "UTF-8");

    const char *name;
    double level;
    ASSERT_OK(bosky_find_level(model, 1, "red", &level));
    ASSERT_OK(bosky_level_name(model, 1, (size_t)level, &name));
    assert(!strcmp(name, "red"));
    ASSERT_OK(bosky_find_level(model, 1, " Red", &level));
    ASSERT_OK(bosky_level_name(model, 1, (size_t)level, &name));
    assert(!strcmp(name, "red"));
    ASSERT_OK(bosky_find_level(model, 1, "mauve", &level));
    assert(isnan(level));
    ASSERT_FAILS(bosky_find_level(model, 0, "red", &level), BAD_ARGUMENT, "not categorical");
    ASSERT_FAILS(bosky_level_name(model, 1, 2, &name), BAD_ARGUMENT, "level index 2");

    ASSERT_OK(bosky_class_count(model, 0, &class_count));
    ASSERT_OK(bosky_class_name(model, 0, 1, &name));
    assert(class_count == 2 && !strcmp(name, "expensive"));
    ASSERT_FAILS(bosky_class_count(model, 1, &class_count), BAD_ARGUMENT, "output index 1");
    ASSERT_FAILS(bosky_class_name(model, 0, 2, &name), BAD_ARGUMENT, "class index 2");
}

static void test_single_row_prediction(const BoskyModel *model) {
    double red, out[2];
    ASSERT_OK(bosky_find_level(model, 1, "red", &red));
    ASSERT_OK(bosky_predict(model, (double[]){6.5, red}, 1, 2, out, 2));
    assert(out[0] == 1 && out[1] == 0);
    ASSERT_OK(bosky_predict(model, (double[]){nextafter(6.5, 7), red}, 1, 2, out, 2));
    assert(out[0] == 0 && out[1] == 1);
    ASSERT_OK(bosky_predict_floats(model, (float[]){6.5f, (float)red}, 1, 2, out, 2));
    assert(out[1] == 0);
    float above_threshold = nextafterf(6.5f, 7);
    ASSERT_OK(bosky_predict_floats(model, (float[]){above_threshold, (float)red}, 1, 2, out, 2));
    assert(out[1] == 1);
    ASSERT_OK(bosky_predict(model, NULL, 0, 2, NULL, 0));
    ASSERT_OK(bosky_predict_values(model, NULL, 0, 2, NULL, 0));

    double values[] = {INFINITY, red, 0};
    ASSERT_FAILS(bosky_predict(model, values, 1, 2, out, 2), BAD_DATA, "'size'");
    ASSERT_FAILS(bosky_predict(model, values, 1, 3, out, 2), BAD_DATA, "3 features");
    ASSERT_FAILS(bosky_predict(model, values, 1, 2, out, 1), BAD_ARGUMENT, "out_len");
    ASSERT_FAILS(bosky_predict(model, values, SIZE_MAX / 2, 2, out, SIZE_MAX - 1),
                 BAD_ARGUMENT, "larger");
    ASSERT_FAILS(bosky_predict(model, values, 1, 2, NULL, 2), BAD_ARGUMENT, "out is null");

    uint8_t set[2];
    double bounds[4], median = 0.5;
    ASSERT_FAILS(bosky_predict_set(model, values + 1, 1, 2, 0.9, set, 2),
                 BAD_ARGUMENT, "oob_score");
    ASSERT_FAILS(bosky_predict_interval(model, values + 1, 1, 2, 0.9, bounds, 4),
                 BAD_ARGUMENT, "regressor");
    ASSERT_FAILS(bosky_predict_quantiles(model, values + 1, 1, 2, &median, 1, out, 2),
                 BAD_ARGUMENT, "Quantile");

    BoskyValue row[] = {{.type = BOSKY_VALUE_TYPE_INTEGER, .integer = 8},
                        {.type = BOSKY_VALUE_TYPE_TEXT, .text = "red"}};
    ASSERT_OK(bosky_predict_values(model, row, 1, 2, out, 2));
    assert(out[1] == 1);
    row[0] = (BoskyValue){.type = BOSKY_VALUE_TYPE_NUMBER, .number = 2.5};
    ASSERT_OK(bosky_predict_values(model, row, 1, 2, out, 2));
    assert(out[1] == 0);
    row[0] = row[1];
    ASSERT_FAILS(bosky_predict_values(model, row, 1, 2, out, 2), BAD_DATA, "'size'");
    row[0].text = NULL;
    ASSERT_FAILS(bosky_predict_values(model, row, 1, 2, out, 2), BAD_ARGUMENT, "text is null");
    row[0].type = 99;
    ASSERT_FAILS(bosky_predict_values(model, row, 1, 2, out, 2), BAD_ARGUMENT, "type is 99");
}

/* The batch is large enough to run on the model's thread pool. */
static void *test_batch_prediction(void *model) {
    assert(!strcmp(bosky_last_error(), ""));
    size_t row_count = 100000;
    double *values = malloc(2 * row_count * sizeof *values);
    double *out = malloc(2 * row_count * sizeof *out);
    for (size_t row = 0; row < row_count; row++) {
        values[2 * row] = (double)(row % 10);
        ASSERT_OK(bosky_find_level(model, 1, row % 3 ? "red" : "blue", &values[2 * row + 1]));
    }
    ASSERT_OK(bosky_predict(model, values, row_count, 2, out, 2 * row_count));
    for (size_t row = 0; row < row_count; row++) {
        assert(out[2 * row + 1] == (row % 3 && row % 10 >= 7));
    }
    free(values);
    free(out);
    return NULL;
}

int main(int argc, char **argv) {
    assert(argc == 3);
    test_loading(argv[1]);
    BoskyModel *model;
    ASSERT_OK(bosky_load(argv[1], (size_t)atoi(argv[2]), &model));
    test_schema(model);
    test_single_row_prediction(model);

    pthread_t threads[2];
    for (int i = 0; i < 2; i++) {
        assert(!pthread_create(&threads[i], NULL, test_batch_prediction, model));
    }
    for (int i = 0; i < 2; i++) {
        assert(!pthread_join(threads[i], NULL));
    }
    bosky_free(model);
    puts(bosky_version());
    return 0;
}
