/* Predicts tab-separated rows from standard input with a saved model.
 *
 *   cargo build --release -p bosky-c
 *   cc rust/capi/examples/predict.c -Irust/capi/include target/release/libbosky_c.a -lm -o predict
 *   ./predict model.bosky < rows.tsv
 *
 * The first line names the model's columns, in any order. An empty field is a missing value, and
 * a time is a count of nanoseconds. */

#define _DEFAULT_SOURCE /* getline and strsep */

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "bosky.h"

static void require_true(bool condition, const char *message) {
    if (!condition) {
        fprintf(stderr, "%s\n", message);
        exit(EXIT_FAILURE);
    }
}

static void check_status(BoskyStatus status) {
    require_true(status == BOSKY_STATUS_OK, bosky_last_error());
}

/* Splits the next line into exactly `count` fields. Returns false at the end of the input. */
static bool read_fields(char **line, size_t *capacity, char **fields, size_t count) {
    if (getline(line, capacity, stdin) < 0) {
        return false;
    }
    char *remainder = *line;
    remainder[strcspn(remainder, "\r\n")] = '\0';
    for (size_t i = 0; i < count; i++) {
        fields[i] = strsep(&remainder, "\t");
    }
    require_true(fields[count - 1] && !remainder,
                 "the field count of a line differs from the column count");
    return true;
}

static BoskyValue parse_field(const char *field, const BoskyColumn *column) {
    if (field[0] == '\0') {
        return (BoskyValue){.type = BOSKY_VALUE_TYPE_MISSING};
    }
    if (column->unit != 0) {
        char *end;
        int64_t nanoseconds = strtoll(field, &end, 10);
        require_true(*end == '\0', "a time field must be an integer count of nanoseconds");
        return (BoskyValue){.type = BOSKY_VALUE_TYPE_NANOSECONDS, .integer = nanoseconds};
    }
    /* The model parses text as a number in a numeric column. */
    return (BoskyValue){.type = BOSKY_VALUE_TYPE_TEXT, .text = field};
}

int main(int argc, char **argv) {
    require_true(argc == 2, "usage: predict MODEL < ROWS");
    BoskyModel *model;
    BoskyInfo info;
    check_status(bosky_load(argv[1], 1, &model));
    check_status(bosky_info(model, &info));

    char *line = NULL;
    size_t capacity = 0;
    char **fields = calloc(info.columns, sizeof *fields);
    size_t *column_indices = calloc(info.columns, sizeof *column_indices);
    BoskyValue *row = calloc(info.columns, sizeof *row);
    double *prediction = calloc(info.width, sizeof *prediction);
    require_true(fields && column_indices && row && prediction, "out of memory");

    require_true(read_fields(&line, &capacity, fields, info.columns), "the header line is missing");
    for (size_t i = 0; i < info.columns; i++) {
        check_status(bosky_find_column(model, fields[i], &column_indices[i]));
        for (size_t previous = 0; previous < i; previous++) {
            require_true(column_indices[previous] != column_indices[i],
                         "the header has a duplicate column name");
        }
    }
    while (read_fields(&line, &capacity, fields, info.columns)) {
        for (size_t i = 0; i < info.columns; i++) {
            BoskyColumn column;
            check_status(bosky_column(model, column_indices[i], &column));
            row[column_indices[i]] = parse_field(fields[i], &column);
        }
        check_status(bosky_predict_values(model, row, 1, info.columns, prediction, info.width));
        for (size_t i = 0; i < info.width; i++) {
            printf("%.17g%c", prediction[i], i + 1 < info.width ? '\t' : '\n');
        }
    }

    free(prediction);
    free(row);
    free(column_indices);
    free(fields);
    free(line);
    bosky_free(model);
    return EXIT_SUCCESS;
}
