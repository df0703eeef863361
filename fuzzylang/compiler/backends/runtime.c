/* The parts from which an exported model is built; it gets only those that it needs. Blank lines part
 * them, and each comes after those that it uses. The methods are those of the Numba runtime.
 * Shapes, norms and hedges are printed from their formulas, and come before these. */

/* Straight lines through x, degree, x, degree ..., and level beyond them. On a vertical edge, its top. */
static double points(double x, int size, const double *at)
{
    double result = x < at[0] ? at[1] : x > at[size - 2] ? at[size - 1] : 0.0;
    for (int k = 0; k < size; k += 2) {
        if (x == at[k])
            result = s_max(result, at[k + 1]);
        else if (k + 2 < size && at[k] < x && x < at[k + 2])
            result = at[k + 1] + (at[k + 3] - at[k + 1]) * ((x - at[k]) / (at[k + 2] - at[k]));
    }
    return result;
}

/* The points of STEP's grid on either side of a value, and how far along the value is. */
typedef struct { double left, right, along; } Cell;

static Cell step_cell(double x, double low, double high, double step)
{
    const double last = ceil((high - low) / step - 1e-9) - 1.0, k = clamp(floor((x - low) / step), 0.0, last);
    Cell cell;
    cell.left = low + k * step;
    cell.right = k < last ? low + (k + 1.0) * step : high;
    cell.along = clamp((x - cell.left) / (cell.right - cell.left), 0.0, 1.0);
    return cell;
}

/* The integral of z^power over the levels from 0 up to this one, where z = sqrt(-2 ln level). */
static double gaussian_integral(double level, double power)
{
    if (!(level > 0.0)) return 0.0;
    const double z = sqrt(s_max(-2.0 * log(level), 0.0));
    return power == 1.0 ? level * z + 1.2533141373155003 * erfc(z * 0.7071067811865476) : level * (z * z + 2.0);
}

/* Rising values between the first and the last, which are the ends of a range. */
typedef struct { double *at; int count, room; } Knots;

static void insert(Knots *knots, double x)
{
    int place = knots->count - 1;
    if (!(knots->at[0] < x && x < knots->at[place]) || knots->count == knots->room) return;
    while (knots->at[place - 1] > x) place--;
    if (knots->at[place - 1] == x) return;
    for (int k = knots->count++; k > place; k--) knots->at[k] = knots->at[k - 1];
    knots->at[place] = x;
}

/* Knots at doubling distances from a centre, so that no term can hide between two of them. */
static void insert_around(Knots *knots, double centre, double scale, int doublings)
{
    insert(knots, centre);
    for (int k = 0; k < doublings; k++, scale *= 2.0) {
        insert(knots, centre - scale);
        insert(knots, centre + scale);
    }
}

/* How an implication shapes a term: it clips it, scales it, lowers it, or makes it jump. */
typedef enum { CLIPS, SCALES, LOWERS, JUMPS_AT_ONE, JUMPS } Effect;

/* A term, shaped by a rule's strength. The rest is scratch space. */
typedef struct {
    int term;
    double (*imply)(double, double);
    Effect effect;
    double strength, start, end, y0, y1;
} Activation;

/* An output's activations, and how they are joined. */
typedef struct {
    double (*degree)(const double *, int, double);
    const double *numbers;
    double (*join)(double, double);
    Activation *fired;
    int count;
} Aggregate;

static void drop_silent(Aggregate *set)
{
    int kept = 0;
    for (int k = 0; k < set->count; k++)
        if (set->fired[k].strength > 0.0) set->fired[kept++] = set->fired[k];
    set->count = kept;
}

/* A degree at which an implied term has a kink or a jump, or -1. There are two at most. */
static double critical_level(const Activation *one, int second)
{
    if (second) return one->effect == JUMPS ? one->strength : -1.0;
    return one->effect == CLIPS ? one->strength : one->effect == LOWERS || one->effect == JUMPS ? 1.0 - one->strength : -1.0;
}

typedef enum { CENTROID, BISECTOR, MOM, SOM, LOM, SOM_ABS, LOM_ABS } Method;

/* A set arrives as parabolas from left to right. The first pass over them finds its area, moment and
 * top, and all methods but the centroid take a second. */
typedef struct {
    Method method;
    int pass, peaks;
    double low, close, area, moment, top, so_far, halves[2], last, length, middles, peaks_sum, peak, peak_height, chosen;
} Tally;

static Tally new_tally(Method method, const Knots *knots)
{
    const double low = knots->at[0], high = knots->at[knots->count - 1];
    const Tally tally = {.method = method, .low = low, .close = 1e-4 * (high - low)};
    return tally;
}

static int another_pass(Tally *tally)
{
    return ++tally->pass == 1 || (tally->pass == 2 && tally->method != CENTROID && tally->area > 0.0);
}

/* How far along a parabola of width 1 its area reaches what is wanted. */
static double share_of_panel(double first, double middle, double last, double wanted)
{
    const double slope = 4.0 * middle - 3.0 * first - last, bend = 2.0 * (first + last) - 4.0 * middle;
    double t = 0.5, stride = 0.25;
    for (int k = 0; k < 50; k++, stride *= 0.5)
        t += t * (first + t * (0.5 * slope + t * bend / 3.0)) < wanted ? stride : -stride;
    return t;
}

/* Of two points that are equally high, whether the method takes the one on the right. */
static int is_preferred(const Tally *tally, double x, double earlier)
{
    const double further = fabs(x) - fabs(earlier);
    if (tally->method < SOM_ABS) return tally->method == LOM;
    return (tally->method == LOM_ABS ? further : -further) > 1e-5 * tally->close;
}

static double chosen_peak(const Tally *tally)
{
    return tally->peaks <= 1 || is_preferred(tally, tally->peak, tally->chosen) ? tally->peak : tally->chosen;
}

/* Points close to each other are one peak, of which only the very top counts. */
static void note_peak(Tally *tally, double x, double y)
{
    if (!tally->peaks || x - tally->last > tally->close) {
        tally->chosen = chosen_peak(tally);
        tally->peaks++;
        tally->peaks_sum += tally->peak;
        tally->peak_height = 0.0;
    }
    if (y > tally->peak_height * (is_preferred(tally, x, tally->peak) ? 1.0 - 1e-13 : 1.0 + 1e-13)) {
        tally->peak = x;
        tally->peak_height = y;
    }
    tally->last = x;
}

static void put_panel(Tally *tally, double left, double right, double first, double middle, double last)
{
    const double width = right - left, part = first + 4.0 * middle + last, top = tally->top * (1.0 - 1e-9);
    if (tally->pass == 1) { /* Six times the area, and likewise the moment. */
        tally->area += width * part;
        tally->moment += width * ((left - tally->low) * part + width * (2.0 * middle + last));
        tally->top = s_max(tally->top, s_max(first, last));
    } else if (tally->method == BISECTOR) { /* Where a gap divides two equal halves, both its ends are found. */
        const double before = tally->so_far;
        tally->so_far += width * part;
        for (int side = 0; side < 2; side++) {
            const double wanted = tally->area * (side ? 0.5 + 1e-13 : 0.5 - 1e-13);
            if (before < wanted && wanted <= tally->so_far)
                tally->halves[side] = left + width * share_of_panel(first, middle, last, (wanted - before) / (6.0 * width));
        }
    } else {
        const int is_level = t_min(first, t_min(middle, last)) >= top;
        if (first >= top) note_peak(tally, left, first);
        if (is_level && left < 0.0 && 0.0 < right && tally->method == SOM_ABS) note_peak(tally, 0.0, middle);
        if (last >= top) note_peak(tally, right, last);
        if (is_level) {
            tally->length += width;
            tally->middles += width * 0.5 * (left + right);
        }
    }
}

/* NaN if the set has no area. */
static double defuzzified(const Tally *tally)
{
    if (!(tally->area > 0.0)) return NAN;
    if (tally->method == CENTROID) return tally->low + tally->moment / tally->area;
    if (tally->method == BISECTOR) return 0.5 * (tally->halves[0] + tally->halves[1]);
    if (tally->method != MOM) return chosen_peak(tally);
    return tally->length > tally->close ? tally->middles / tally->length : (tally->peaks_sum + tally->peak) / tally->peaks;
}

/* Add the part from t0 to t1 of a straight line. */
static void put_line(Tally *tally, double left, double right, double t0, double t1, double first, double last)
{
    const double a = first + t0 * (last - first), b = first + t1 * (last - first);
    if (t1 > t0) put_panel(tally, left + t0 * (right - left), left + t1 * (right - left), a, 0.5 * (a + b), b);
}

typedef enum { HIGHEST, SUM, BOUNDED_SUM } Pile;

/* Add the maximum or the sum of the implied lines, which run from y0 on the left to y1 on the right. */
static void put_lines(Tally *tally, const Aggregate *set, Pile pile, double left, double right)
{
    double first = 0.0, last = 0.0, t = 0.0;
    for (const Activation *one = set->fired; one < set->fired + set->count; one++) {
        if (pile != HIGHEST) first += one->y0, last += one->y1;
        else if (one->y0 > first) first = one->y0, last = one->y1;
    }
    if (pile == BOUNDED_SUM) {
        if (t_min(first, last) < 1.0 && 1.0 < s_max(first, last)) {
            const double full_at = left + (1.0 - first) / (last - first) * (right - left);
            put_line(tally, left, full_at, 0.0, 1.0, t_min(first, 1.0), 1.0);
            left = full_at, first = 1.0;
        }
        first = t_min(first, 1.0), last = t_min(last, 1.0);
    }
    for (;;) { /* Follow the highest line until one that ends higher passes it. */
        const Activation *by = 0;
        double until = 1.0;
        for (const Activation *one = set->fired; pile == HIGHEST && one < set->fired + set->count; one++) {
            if (one->y1 > last) {
                const double behind = s_max(first - one->y0, 0.0), crossing = behind / (behind + (one->y1 - last));
                if (crossing <= until) until = crossing, by = one;
            }
        }
        put_line(tally, left, right, t, until, first, last);
        if (!by) return;
        t = s_max(t, until), first = by->y0, last = by->y1;
    }
}

/* A term's degree at a knot, as seen from one side of a vertical edge. */
static double degree_beside(const Aggregate *set, int term, double x, double towards)
{
    const double at = set->degree(set->numbers, term, x), beside = set->degree(set->numbers, term, nextafter(x, towards));
    return fabs(at - beside) < 1e-6 ? at : beside;
}

/* The exact value of a set whose terms are all straight between the knots. `cuts` is scratch space. */
static double sweep(Aggregate *set, Pile pile, Method method, const Knots *knots, Knots *cuts)
{
    Tally tally = new_tally(method, knots);
    drop_silent(set);
    while (another_pass(&tally)) {
        for (int slab = 0; slab + 1 < knots->count; slab++) {
            const double left = knots->at[slab], right = knots->at[slab + 1];
            cuts->at[0] = 0.0, cuts->at[1] = 1.0, cuts->count = 2;
            for (Activation *one = set->fired; one < set->fired + set->count; one++) {
                one->start = degree_beside(set, one->term, left, right);
                one->end = degree_beside(set, one->term, right, left);
                for (int second = 0; second < 2 && one->start != one->end; second++)
                    insert(cuts, (critical_level(one, second) - one->start) / (one->end - one->start));
            }
            for (int part = 0; part + 1 < cuts->count; part++) {
                const double t0 = cuts->at[part], t1 = cuts->at[part + 1];
                for (Activation *one = set->fired; one < set->fired + set->count; one++) {
                    const double a = one->start + t0 * (one->end - one->start), b = one->start + t1 * (one->end - one->start);
                    if (one->effect < JUMPS_AT_ONE)
                        one->y0 = one->imply(one->strength, a), one->y1 = one->imply(one->strength, b);
                    else if (one->imply(one->strength, 0.5 * (a + b)) > 0.0) /* The middle tells the side of the jump. */
                        one->y0 = t_min(one->strength, a), one->y1 = t_min(one->strength, b);
                    else
                        one->y0 = one->y1 = 0.0;
                }
                put_lines(&tally, set, pile, left + t0 * (right - left), left + t1 * (right - left));
            }
        }
    }
    return defuzzified(&tally);
}

static double implied(const Aggregate *set, int k, double x)
{
    return set->fired[k].imply(set->fired[k].strength, set->degree(set->numbers, set->fired[k].term, x));
}

/* Of one term, or of the whole set if `term` is negative. */
static double height(const Aggregate *set, int term, double x)
{
    double total = 0.0;
    if (term >= 0) return set->degree(set->numbers, term, x);
    for (int k = 0; k < set->count; k++) total = set->join(total, implied(set, k, x));
    return total;
}

/* The centroid as a sum over evenly spaced points, as MATLAB takes it. */
static double centroid_on_grid(Aggregate *set, double low, double high, int size)
{
    double total = 0.0, moment = 0.0;
    drop_silent(set);
    for (int k = 0; k < size; k++) {
        const double x = k < size - 1 ? low + k * ((high - low) / (size - 1)) : high, y = height(set, -1, x);
        total += y, moment += x * y;
    }
    return total > 0.0 ? moment / total : NAN;
}

/* The highest point between two others, or NaN if it is no higher than they are. A `way` of -1 finds the lowest. */
static double summit(const Aggregate *set, int term, double way, double start, double end)
{
    double left = start, right = end;
    for (int k = 0; k < 32; k++) {
        const double middle = 0.5 * (left + right), nudge = 0.05 * (right - left);
        if (way * height(set, term, middle - nudge) < way * height(set, term, middle + nudge)) left = middle - nudge;
        else right = middle + nudge;
    }
    const double ends = s_max(way * height(set, term, start), way * height(set, term, end));
    return way * height(set, term, left) > ends + 1e-13 * fabs(ends) ? left : NAN;
}

/* For a term that may peak away from its centres. */
static void insert_summits(Knots *knots, const Aggregate *set, int term, double way)
{
    for (int k = knots->count - 2; k >= 0; k--) insert(knots, summit(set, term, way, knots->at[k], knots->at[k + 1]));
}

/* A fired term's degree, or, if there is another, the sum of the two as their rules imply them. */
static double probe(const Aggregate *set, int one, int other, double x)
{
    return other < 0 ? height(set, set->fired[one].term, x) : implied(set, one, x) + implied(set, other, x);
}

/* Where a probe passes a level between two knots, or NaN. */
static double crossing_at(const Aggregate *set, int one, int other, double level, double start, double end)
{
    double left = nextafter(start, end), right = nextafter(end, start);
    const double first = probe(set, one, other, left), last = probe(set, one, other, right);
    if (!(t_min(first, last) < level && level < s_max(first, last))) return NAN;
    for (int k = 0; k < 50; k++) {
        const double middle = 0.5 * (left + right);
        if ((probe(set, one, other, middle) < level) == (first < level)) left = middle;
        else right = middle;
    }
    return first < level ? right : left;
}

/* Add the points where a fired term is clipped and, with `jumps`, those where two add up to 1. */
static void insert_kinks(Knots *knots, const Aggregate *set, int jumps)
{
    for (int pass = 0; pass <= jumps; pass++) {
        for (int k = knots->count - 2; k >= 0; k--) {
            const double left = knots->at[k], right = knots->at[k + 1];
            for (int one = 0; one < set->count; one++) {
                for (int other = 0; other < (pass ? one : 2); other++) {
                    const double level = pass ? 1.0 : critical_level(&set->fired[one], other);
                    if (level > 0.0) insert(knots, crossing_at(set, one, pass ? other : -1, level, left, right));
                }
            }
        }
    }
}

/* Halve a stretch until Simpson's rule settles on each part, and add the parts. */
static void refine(Tally *tally, const Aggregate *set, double start, double end, double tolerance, int peaks)
{
    struct Part { double left, right, first, middle, last; } stack[48];
    const double inset = t_min(2e-15 * s_max(s_max(fabs(start), fabs(end)), end - start), 0.25 * (end - start));
    int depth = 1;
    stack[0] = (struct Part){start, end, height(set, -1, start + inset), height(set, -1, 0.5 * (start + end)),
                             height(set, -1, end - inset)};
    while (depth) {
        const struct Part part = stack[--depth];
        const double width = part.right - part.left;
        double x = 0.5 * (part.left + part.right), y = part.middle;
        double a = height(set, -1, part.left + 0.25 * width), b = height(set, -1, part.left + 0.75 * width);
        /* The third difference also counts: the fourth alone can vanish by chance at a kink. */
        const double rough = s_max(fabs(part.first - 4.0 * (a + b) + 6.0 * y + part.last),
                                   1e-3 * fabs(part.last - part.first - 2.0 * (b - a)));
        if (rough * width > tolerance && width > 8.0 * inset && depth < 46) {
            stack[depth++] = (struct Part){x, part.right, y, b, part.last};
            stack[depth++] = (struct Part){part.left, x, part.first, a, y};
            continue;
        }
        const double top = peaks && 2.0 * y > part.first + part.last ? summit(set, -1, 1.0, part.left, part.right) : NAN;
        if (!isnan(top)) {
            x = top, y = height(set, -1, top);
            a = height(set, -1, 0.5 * (part.left + x)), b = height(set, -1, 0.5 * (x + part.right));
        }
        put_panel(tally, part.left, x, part.first, a, y);
        put_panel(tally, x, part.right, y, b, part.last);
    }
}

/* The value of a curved set whose terms only rise or only fall between the knots. With `peaks`, the
 * set's top may lie between them. */
static double quadrature(Aggregate *set, Method method, Knots *knots, double precision, int jumps, int peaks)
{
    Tally tally = new_tally(method, knots);
    double rough_area = 0.0;
    drop_silent(set);
    insert_kinks(knots, set, jumps);
    for (int k = 0; k + 1 < knots->count; k++)
        rough_area += (knots->at[k + 1] - knots->at[k]) * height(set, -1, 0.5 * (knots->at[k] + knots->at[k + 1]));
    while (another_pass(&tally))
        for (int k = 0; k + 1 < knots->count; k++)
            refine(&tally, set, knots->at[k], knots->at[k + 1], s_max(precision * rough_area, 1e-305), peaks);
    return defuzzified(&tally);
}
