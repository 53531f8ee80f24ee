#pragma once
int *__tta_errno(void);
#define errno (*__tta_errno())
#define ENOMEM 12
#define EINVAL 22
#define EDOM 33
#define ERANGE 34
#define EILSEQ 84
