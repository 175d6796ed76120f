/* What SciPy and NumPy call the things that operators do, for the message about an unknown one. */
#pragma once

/* What to write instead, or NULL. */
const char *synonym_for(const char *name);
