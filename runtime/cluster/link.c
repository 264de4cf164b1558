/* All that Saccade asks of MPI. The user's mpicc compiles this file, and src/link.rs is its only caller.

   Every operation is started and then polled. A process can so notice that another has failed, and gives way to
   others if there are more processes than cores. An error of MPI's own ends the job, as is MPI's default. */
#include <mpi.h>
#include <sched.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>

/* Counts are ints, so a longer message goes in pieces. */
enum { PIECE_BYTES = 1 << 26, POLLS_BEFORE_YIELDING = 32 };
enum { DATA, ALARM };

typedef struct { MPI_Request *requests; int count, room; } pending;

/* Of our own, since the user's C may call MPI too. */
static MPI_Comm world;
static int rank, size;
static pending sends, receives;
/* Numbers of messages: those sent to each process, and all that were received. */
static int64_t *sent, received;
static int64_t own_alarm, earliest_alarm = INT64_MAX;

static void *resized(void *block, size_t bytes) {
    block = realloc(block, bytes);
    if (!block) MPI_Abort(MPI_COMM_WORLD, 1);
    return block;
}

static MPI_Request *add(pending *list) {
    if (list->count == list->room) {
        list->room = 2 * list->room + 16;
        list->requests = resized(list->requests, (size_t)list->room * sizeof(MPI_Request));
    }
    return &list->requests[list->count++];
}

static bool is_done(MPI_Request *request) {
    int done;
    MPI_Test(request, &done, MPI_STATUS_IGNORE);
    return done;
}

static void complete(MPI_Request *request) {
    for (int64_t polls = 0; !is_done(request); polls++)
        if (polls > POLLS_BEFORE_YIELDING) sched_yield();
}

static int piece(int64_t bytes) {
    return bytes < PIECE_BYTES ? (int)bytes : PIECE_BYTES;
}

/* `neighbours` takes the number of this node's processes that give the same `cores`. */
void sac_link_start(int cores, int *own_rank, int *processes, int *neighbours) {
    int provided;
    MPI_Comm node, alike;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &provided);
    MPI_Comm_dup(MPI_COMM_WORLD, &world);
    MPI_Comm_rank(world, &rank);
    MPI_Comm_size(world, &size);
    MPI_Comm_split_type(world, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
    MPI_Comm_split(node, cores, 0, &alike);
    MPI_Comm_size(alike, neighbours);
    MPI_Comm_free(&alike);
    MPI_Comm_free(&node);
    sent = resized(NULL, (size_t)size * sizeof *sent);
    for (int peer = 0; peer < size; peer++) sent[peer] = 0;
    *own_rank = rank;
    *processes = size;
}

void sac_link_send(int peer, const char *data, int64_t bytes) {
    for (int64_t at = 0; at < bytes; at += PIECE_BYTES, sent[peer]++)
        MPI_Isend(data + at, piece(bytes - at), MPI_BYTE, peer, DATA, world, add(&sends));
}

void sac_link_receive(int peer, char *data, int64_t bytes) {
    for (int64_t at = 0; at < bytes; at += PIECE_BYTES)
        MPI_Irecv(data + at, piece(bytes - at), MPI_BYTE, peer, DATA, world, add(&receives));
}

/* Tells all others that this process has failed, at a place in the order of failures. */
void sac_link_alarm(int64_t place) {
    own_alarm = place;
    for (int peer = 0; peer < size; peer++) {
        if (peer == rank) continue;
        MPI_Isend(&own_alarm, 1, MPI_INT64_T, peer, ALARM, world, add(&sends));
        sent[peer]++;
    }
}

/* Whether a process is known to have failed before this place. */
bool sac_link_is_alarmed(int64_t place) {
    int has_come;
    MPI_Iprobe(MPI_ANY_SOURCE, ALARM, world, &has_come, MPI_STATUS_IGNORE);
    if (has_come) {
        int64_t alarm;
        MPI_Recv(&alarm, 1, MPI_INT64_T, MPI_ANY_SOURCE, ALARM, world, MPI_STATUS_IGNORE);
        received++;
        if (alarm < earliest_alarm) earliest_alarm = alarm;
    }
    return earliest_alarm < place;
}

static bool await(pending *list, int64_t place) {
    for (int64_t polls = 1; list->count > 0; polls++) {
        if (is_done(&list->requests[list->count - 1])) {
            list->count--;
            received += list == &receives;
        } else if (polls > POLLS_BEFORE_YIELDING) {
            if (sac_link_is_alarmed(place)) return false;
            sched_yield();
        }
    }
    return true;
}

/* Gives false if a process has failed before this place, so that the messages may never come. */
bool sac_link_wait(int64_t place, bool also_for_sends) {
    return await(&receives, place) && (!also_for_sends || await(&sends, place));
}

/* The least of all processes' numbers. */
int64_t sac_link_least(int64_t own) {
    int64_t least;
    MPI_Request request;
    MPI_Iallreduce(&own, &least, 1, MPI_INT64_T, MPI_MIN, world, &request);
    complete(&request);
    return least;
}

void sac_link_broadcast(int from, char *data, int64_t bytes) {
    for (int64_t at = 0; at < bytes; at += PIECE_BYTES) {
        MPI_Request request;
        MPI_Ibcast(data + at, piece(bytes - at), MPI_BYTE, from, world, &request);
        complete(&request);
    }
}

/* Each process has put its own bytes in their place. */
void sac_link_gather(char *data, const int *counts, const int *offsets) {
    MPI_Request request;
    MPI_Iallgatherv(MPI_IN_PLACE, 0, MPI_BYTE, data, counts, offsets, MPI_BYTE, world, &request);
    complete(&request);
}

/* After a failure. MPI may not end while messages are under way, so this takes in all of them. */
void sac_link_drain(void) {
    MPI_Request request;
    MPI_Status status;
    int64_t addressed;
    for (; receives.count > 0; receives.count--) {
        int is_cancelled;
        MPI_Cancel(&receives.requests[receives.count - 1]);
        MPI_Wait(&receives.requests[receives.count - 1], &status);
        MPI_Test_cancelled(&status, &is_cancelled);
        received += !is_cancelled;
    }
    MPI_Ireduce_scatter_block(sent, &addressed, 1, MPI_INT64_T, MPI_SUM, world, &request);
    complete(&request);
    for (; received < addressed; received++) {
        MPI_Probe(MPI_ANY_SOURCE, MPI_ANY_TAG, world, &status);
        MPI_Datatype type = status.MPI_TAG == ALARM ? MPI_INT64_T : MPI_BYTE;
        int count;
        MPI_Get_count(&status, type, &count);
        void *bin = resized(NULL, (size_t)count + sizeof(int64_t));
        MPI_Recv(bin, count, type, status.MPI_SOURCE, status.MPI_TAG, world, MPI_STATUS_IGNORE);
        free(bin);
    }
    while (sends.count > 0) complete(&sends.requests[--sends.count]);
}

void sac_link_finish(void) {
    MPI_Comm_free(&world);
    MPI_Finalize();
}
