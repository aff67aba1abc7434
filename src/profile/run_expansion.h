/* Following the runs of a branch list through their code. */
#pragma once

#include "flow/counts.h"

#include <branch_list.pb-c.h>

/* Adds one binary's ranges, edges and gaps to `counts`, in no order. False when memory is out. */
bool expand_binary(struct program *program, const BranchListBinary *binary, struct counts *counts);
