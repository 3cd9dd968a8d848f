// Stands for a C++ extension: both of these abort when a foreign unwinder has replaced libgcc's.
#include <pthread.h>
#include <stdexcept>

namespace {

struct counted {
    int *destroyed;

    ~counted()
    {
        ++*destroyed;
    }
};

void *leave_thread(void *destroyed)
{
    counted guard{static_cast<int *>(destroyed)};

    pthread_exit(nullptr);
}

} // namespace

// Returns the number of destructors that ran: 2.
extern "C" int unwind_twice()
{
    int destroyed = 0;
    pthread_t thread;

    try {
        counted guard{&destroyed};

        throw std::runtime_error("thrown");
    } catch (const std::runtime_error &) {
        pthread_create(&thread, nullptr, leave_thread, &destroyed);
        pthread_join(thread, nullptr);
    }
    return destroyed;
}
