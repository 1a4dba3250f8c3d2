// Every primitive.
#pragma once

#include "ops/elementwise.h"
#include "ops/leaf.h"
#include "ops/matmul.h"
#include "ops/normalize.h"
#include "ops/reduce.h"
#include "ops/sample.h"
#include "ops/view.h"
#include "ops/window.h"
