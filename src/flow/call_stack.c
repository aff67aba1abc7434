#include "flow/call_stack.h"

enum { LONGEST_SEARCH = 1 << 10 }; /* in frames, so that no branch costs more than this */

/* One branch of one thread. */
struct move {
    struct call_tracker *tracker;
    struct call_stack *stack;
    const struct address_space *space;
};

static struct frame *top(const struct call_stack *stack)
{
    return vec_last(&stack->frames);
}

static size_t search_floor(const struct call_stack *stack)
{
    return stack->frames.count - MIN(stack->frames.count, LONGEST_SEARCH);
}

static bool push(const struct move *move, struct frame frame, bool outer)
{
    const struct call_observer *observer = &move->tracker->observer;
    return frame.function && vec_push(&move->stack->frames, frame) &&
           observer->enter(observer->context, move->stack, outer);
}

static bool unwind(const struct move *move, size_t depth)
{
    const struct call_observer *observer = &move->tracker->observer;
    struct call_stack *stack = move->stack;
    for (stack->hidden = 0; stack->frames.count > depth; stack->frames.count--)
        if (!observer->leave(observer->context, stack))
            return false;
    return true;
}

static bool end(const struct move *move)
{
    const struct call_observer *observer = &move->tracker->observer;
    if (!move->stack->frames.count)
        return true;
    map_clear(&move->stack->jump_depths);
    move->stack->ending = true;
    bool unwound = unwind(move, 0);
    move->stack->ending = false;
    return unwound && observer->end(observer->context, move->stack);
}

/* A frame that starts now in the function at `address`. `entered` says that the address is its entry. */
static struct frame frame_at(const struct move *move, uint64_t address, bool entered, enum frame_kind kind)
{
    struct code_place *place = places_find(&move->tracker->places, move->space, address);
    struct image *image = place->mapping ? place->mapping->image : NULL;
    const struct function *function = place->memo;
    if (!function || (!function->size && !entered))
        function = functions_at(move->tracker->functions, image, place->elf_address, entered);
    if (function && (function->size || entered))
        place->memo = function;
    struct frame frame = { .function = function, .start = move->stack->now, .kind = kind };
    if (function) {
        frame.low = address - (place->elf_address - function->address);
        frame.size = function->size;
    }
    return frame;
}

static bool push_marker(const struct move *move, const char *name)
{
    const struct function *marker = functions_marker(move->tracker->functions, name);
    return push(move, (struct frame){ .function = marker, .start = move->stack->now, .kind = FRAME_MARKER },
                false);
}

static bool pop_marker(const struct move *move)
{
    uint64_t hidden = move->stack->hidden;
    bool popped = unwind(move, move->stack->frames.count - 1);
    move->stack->hidden = hidden;
    return popped;
}

static bool restart(const struct move *move, uint64_t address)
{
    if (!end(move))
        return false;
    move->stack->began = move->stack->now;
    return push(move, frame_at(move, address, false, FRAME_FOUND), false);
}

static bool call(const struct move *move, uint64_t address, uint64_t return_address, enum frame_kind kind)
{
    if (move->stack->frames.count >= DEEPEST_STACK) {
        move->stack->hidden++;
        move->tracker->hidden_calls++;
        return true;
    }
    struct frame frame = frame_at(move, address, true, kind);
    frame.return_address = return_address;
    return push(move, frame, false);
}

static bool is_setjmp(const struct frame *frame)
{
    return frame->within_setjmp || frame->function->role == FUNCTION_SETJMP;
}

static bool replace(const struct move *move, struct frame frame)
{
    const struct frame *old = top(move->stack);
    frame.return_address = old->return_address;
    frame.within_setjmp = is_setjmp(old);
    frame.kind = old->kind == FRAME_INTERRUPT ? FRAME_INTERRUPT : FRAME_TAIL;
    return unwind(move, move->stack->frames.count - 1) && push(move, frame, false);
}

static bool same_function(const struct function *a, const struct function *b)
{
    return a->family == b->family || (!a->size && !b->size && a->image == b->image);
}

/* The depth of the nearest frame under the top one that can be running `target`; 0 if there is none. Among
 * frames of one function, one whose call has its landing pad at the address comes first. Where bounds are
 * unknown, it is the function that starts closest before the address. */
static size_t depth_running(const struct move *move, const struct frame *target, uint64_t address)
{
    const struct frame *frames = move->stack->frames.items;
    uint64_t elf_address = places_find(&move->tracker->places, move->space, address)->elf_address;
    uint64_t closest = UINT64_MAX;
    size_t found = 0;
    for (size_t depth = move->stack->frames.count - 1; depth > search_floor(move->stack); depth--) {
        const struct function *function = frames[depth - 1].function;
        if (function->role == FUNCTION_MARKER || !same_function(function, target->function))
            continue;
        uint64_t call = frames[depth].return_address - 1 - (address - elf_address);
        if (functions_landing_pad(move->tracker->functions, function, call) == elf_address)
            return depth;
        uint64_t distance = function->size ? 0 : elf_address - function->address;
        if ((function->size || function->address <= elf_address) && distance < closest) {
            closest = distance;
            found = depth;
        }
    }
    return found;
}

/* The depth that a longjmp or an exception goes back to by a jump to `address`; 0 if it is neither. */
static size_t landing_depth(const struct move *move, const struct frame *target, uint64_t address)
{
    const struct call_stack *stack = move->stack;
    const uint64_t *depth = map_find(&stack->jump_depths, address, 0);
    if (depth && *depth < stack->frames.count &&
        same_function(stack->frames.items[*depth - 1].function, target->function))
        return *depth;
    bool inside_function =
        target->size ? address != target->low : top(stack)->function->role == FUNCTION_UNWINDER;
    return inside_function ? depth_running(move, target, address) : 0;
}

static bool jump(const struct move *move, uint64_t address, bool indirect)
{
    struct frame *frame = top(move->stack);
    struct frame target = frame_at(move, address, false, FRAME_TAIL);
    if (!target.function)
        return false;
    if (move->stack->hidden)
        return true;
    bool same = same_function(frame->function, target.function);
    size_t depth = indirect && (!same || !target.size) ? landing_depth(move, &target, address) : 0;
    if (depth)
        return unwind(move, depth);
    if (!same)
        return replace(move, frame_at(move, address, true, FRAME_TAIL));
    frame->low = target.low;
    frame->size = target.size;
    return true;
}

/* The depth of the nearest frame that returns to `address`; 0 if there is none. */
static size_t depth_returning_to(const struct call_stack *stack, uint64_t address)
{
    for (size_t depth = stack->frames.count; depth > search_floor(stack); depth--)
        if (stack->frames.items[depth - 1].return_address == address)
            return depth;
    return 0;
}

static size_t depth_of_interrupt(const struct call_stack *stack)
{
    for (size_t depth = stack->frames.count; depth > search_floor(stack); depth--)
        if (stack->frames.items[depth - 1].kind == FRAME_INTERRUPT)
            return depth;
    return 0;
}

static bool reveal_caller(const struct move *move, uint64_t address)
{
    struct frame caller = frame_at(move, address, false, FRAME_FOUND);
    caller.start = move->stack->began;
    map_clear(&move->stack->jump_depths);
    return unwind(move, 0) && push(move, caller, true);
}

/* No call expects this return: it ends a signal handler, a retpoline or an unwinder, or switches stacks. */
static bool stray_return(const struct move *move, uint64_t address)
{
    struct call_stack *stack = move->stack;
    struct frame target = frame_at(move, address, false, FRAME_TAIL);
    if (!target.function)
        return false;
    if (top(stack)->kind == FRAME_INTERRUPT)
        return replace(move, frame_at(move, address, true, FRAME_TAIL));
    if (stack->frames.count == 1)
        return reveal_caller(move, address);
    if (target.size && address == target.low)
        return unwind(move, stack->frames.count - 1) && jump(move, address, true);
    size_t depth =
        top(stack)->function->role == FUNCTION_UNWINDER ? landing_depth(move, &target, address) : 0;
    if (depth)
        return unwind(move, depth);
    depth = depth_of_interrupt(stack);
    return depth ? unwind(move, depth) && replace(move, target) : restart(move, address);
}

static bool remember_setjmp(struct call_stack *stack, uint64_t address, size_t depth)
{
    uint64_t *remembered = map_at(&stack->jump_depths, address, 0);
    if (remembered)
        *remembered = depth;
    return remembered;
}

static bool return_to(const struct move *move, uint64_t address)
{
    struct call_stack *stack = move->stack;
    if (stack->hidden) {
        stack->hidden--;
        return true;
    }
    size_t depth = depth_returning_to(stack, address);
    if (depth < 2)
        return stray_return(move, address);
    if (is_setjmp(top(stack)) && !remember_setjmp(stack, address, depth - 1))
        return false;
    return unwind(move, depth - 1);
}

/* Whether `frame` is still in the address space, as it is not after an exec. */
static bool still_mapped(const struct move *move, const struct frame *frame, uint64_t address)
{
    const struct mapping *mapping = places_find(&move->tracker->places, move->space, address)->mapping;
    return mapping && mapping->image == frame->function->image;
}

/* The thread comes back from the kernel, or from code that was not traced. */
static bool resume(const struct move *move, uint64_t address, uint64_t expected)
{
    struct call_stack *stack = move->stack;
    bool restarted_syscall = expected - address <= 4;
    if (restarted_syscall || call_stack_stays(stack, address))
        return true;
    size_t depth = depth_returning_to(stack, address);
    if (depth > 1)
        return unwind(move, depth - 1);
    if (expected && !still_mapped(move, top(stack), expected - 1))
        return restart(move, address);
    struct frame target = frame_at(move, address, false, FRAME_TAIL);
    if (!target.function)
        return false;
    bool handles_signal = !target.size || address == target.low;
    return handles_signal ? call(move, address, expected, FRAME_INTERRUPT) : restart(move, address);
}

static bool leave_kernel(const struct move *move, uint64_t address)
{
    size_t depth = depth_of_interrupt(move->stack);
    if (depth < 2)
        return reveal_caller(move, address);
    uint64_t expected = move->stack->frames.items[depth - 1].return_address;
    return unwind(move, depth - 1) && resume(move, address, expected);
}

/* Enters the gap's marker at the time when it began, as a call or else on a stack of its own. */
static bool draw_gap(const struct move *move, bool as_call)
{
    struct call_stack *stack = move->stack;
    struct moment now = stack->now;
    struct frame frame = {
        .function = functions_marker(move->tracker->functions, stack->gap),
        .start = stack->gap_start,
        .kind = as_call ? FRAME_CALL : FRAME_MARKER,
    };
    stack->gap = NULL;
    stack->now = stack->gap_start;
    bool ok = (as_call || end(move)) && push(move, frame, false);
    stack->now = now;
    return ok;
}

static bool leave_gap(const struct move *move, uint64_t address)
{
    size_t depth = move->stack->gap_may_return ? depth_returning_to(move->stack, address) : 0;
    return draw_gap(move, depth > 1) && (depth > 1 ? unwind(move, depth - 1) : restart(move, address));
}

static bool trace_begins(const struct move *move, uint64_t address)
{
    struct call_stack *stack = move->stack;
    if (stack->gap)
        return leave_gap(move, address);
    if (!stack->frames.count)
        return restart(move, address);
    if (top(stack)->kind == FRAME_MARKER && !pop_marker(move))
        return false;
    return resume(move, address, stack->resume_address);
}

static bool trace_ends(const struct move *move, const struct branch *branch)
{
    struct call_stack *stack = move->stack;
    bool comes_back = branch->flags & (TAKEN_BRANCH_CALL | TAKEN_BRANCH_ASYNC);
    bool leaves_frame =
        !comes_back && (branch->to ? !call_stack_stays(stack, branch->to) : branch->flags & HOP_INDIRECT);
    stack->resume_address = leaves_frame ? top(stack)->return_address : branch->from + branch->length;
    if (leaves_frame && !unwind(move, stack->frames.count - 1))
        return false;
    if (!stack->frames.count)
        return move->tracker->observer.end(move->tracker->observer.context, stack);
    bool syscall = branch->flags & TAKEN_BRANCH_SYSCALL;
    return push_marker(move, syscall ? "[syscall]" : "[untraced]");
}

static bool switches_stacks(const struct call_stack *stack, const struct branch *branch)
{
    return top(stack)->function->role == FUNCTION_SWITCHER && is_indirect_jump_or_return(branch->flags);
}

bool call_stack_branch(struct call_tracker *tracker, struct call_stack *stack,
                       const struct address_space *space, const struct branch *branch)
{
    const uint32_t kernel_entry = TAKEN_BRANCH_INTERRUPT | TAKEN_BRANCH_SYSCALL;
    const struct move move = { tracker, stack, space };
    uint64_t next = branch->from + branch->length;
    if (UNLIKELY(branch->flags & TAKEN_BRANCH_TRACE_BEGIN))
        return trace_begins(&move, branch->to);
    if (UNLIKELY(!call_stack_running(stack)) && !trace_begins(&move, branch->from))
        return false;
    if (UNLIKELY(branch->flags & TAKEN_BRANCH_TRACE_END))
        return trace_ends(&move, branch);
    if (UNLIKELY(switches_stacks(stack, branch)))
        return restart(&move, branch->to);
    if (branch->flags & TAKEN_BRANCH_RETURN)
        return branch->flags & kernel_entry ? leave_kernel(&move, branch->to) : return_to(&move, branch->to);
    if (!(branch->flags & TAKEN_BRANCH_CALL))
        return jump(&move, branch->to, branch->flags & HOP_INDIRECT);
    if (branch->flags & kernel_entry)
        return call(&move, branch->to, next, FRAME_INTERRUPT);
    /* A call to the next instruction only reads the program counter. */
    return branch->to == next || call(&move, branch->to, next, FRAME_CALL);
}

bool call_stack_run(struct call_tracker *tracker, struct call_stack *stack, const struct address_space *space,
                    uint64_t address)
{
    return trace_begins(&(struct move){ tracker, stack, space }, address);
}

void call_stack_gap(struct call_stack *stack, const char *name, bool may_return)
{
    stack->gap_may_return = may_return && (stack->gap ? stack->gap_may_return : call_stack_running(stack));
    if (!stack->gap) {
        stack->gap = name;
        stack->gap_start = stack->now;
    }
}

bool call_stack_end(struct call_tracker *tracker, struct call_stack *stack)
{
    const struct move move = { tracker, stack, NULL };
    return (!stack->gap || draw_gap(&move, false)) && end(&move);
}

void call_stack_free(struct call_stack *stack)
{
    vec_free(&stack->frames);
    map_free(&stack->jump_depths);
}
