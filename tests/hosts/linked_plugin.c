/* A library that is linked against the driver, as one built with -lcuda is. */
#include <cuda.h>
#include <string.h>

int plugin_round_trip(void);

/* Returns 1 if its bytes come back. */
int plugin_round_trip(void)
{
    static char sent[1 << 20];
    static char received[sizeof sent];
    CUcontext context;
    CUdeviceptr buffer;

    memset(sent, 'x', sizeof sent);
    return cuInit(0) == 0 && cuDevicePrimaryCtxRetain(&context, 0) == 0 &&
           cuCtxSetCurrent(context) == 0 && cuMemAlloc(&buffer, sizeof sent) == 0 &&
           cuMemcpyHtoD(buffer, sent, sizeof sent) == 0 &&
           cuMemcpyDtoH(received, buffer, sizeof sent) == 0 &&
           memcmp(sent, received, sizeof sent) == 0;
}
