/* Included before every file: the operations as macros, and what C written for OpenASIP expects. */
#pragma once

#if __clang_major__ < 16
#error "this clang is too old; install one from 16 to 22"
#endif

/* The target is only borrowed from ARM, so no program should take it for one. */
#undef __arm
#undef __arm__
#undef __ARMEL__
#undef __ARMEB__
#undef __ARM_ACLE
#undef __ARM_ARCH
#undef __ARM_EABI__

#define __TTA__ 1
#define __TCE__ 1
#define __TCE_V1__ 1
#ifdef __LITTLE_ENDIAN__
#define __TCELE__ 1
#endif

/* An input is promoted as in arithmetic. A result is taken as a float if it is assigned to one. */
#define __TTA_INPUT(value) (1 ? (value) : 0)
#define __TTA_RESULT(place) __typeof__(_Generic((place), float: 0.0f, double: 0.0f, int: 0, long: 0, long long: 0, default: 0u))
/* The comma makes a plain value of a bit-field. */
#define __TTA_TYPE(place) __typeof__(((void)0, (place)))
#include <tta_operations.h>

int iprintf(const char *, ...);
