/* Runs a DictVectorizer of "a", "b" and "c" on a map from strings to floats. */
#include "check.h"
#include "net.h"

int main(void) {
  onnxc_string keys[] = {{"c", 1}, {"unknown", 7}, {"a", 1}};
  float values[] = {3, 9, 1}, y[NET_Y_COUNT];
  onnxc_tensor columns[] = {
      {.shape = {3}, .type = ONNXC_TYPE_STRING, .rank = 1, .data = keys},
      {.shape = {3}, .type = ONNXC_TYPE_FLOAT, .rank = 1, .data = values}};
  onnxc_tensor x = {.type = ONNXC_TYPE_MAP, .data = columns};
  CHECK(net_run(NULL, &x, y) == ONNXC_OK);
  CHECK(y[0] == 1 && y[1] == 0 && y[2] == 3);

  columns[0].shape[0] = 2;
  CHECK(net_run(NULL, &x, y) == ONNXC_BAD_ARGUMENT);
  columns[0].shape[0] = 3;
  columns[1].type = ONNXC_TYPE_DOUBLE;
  CHECK(net_run(NULL, &x, y) == ONNXC_BAD_ARGUMENT);
  CHECK(net_run(NULL, &columns[0], y) == ONNXC_BAD_ARGUMENT);
  return 0;
}
