/* libipt, with the one name that it shares with taken changed. */
#pragma once

#define pt_packet ipt_packet
#include <intel-pt.h>
#undef pt_packet
