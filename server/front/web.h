#ifndef HLOD_SERVER_FRONT_WEB_H_
#define HLOD_SERVER_FRONT_WEB_H_

#include "server/front/tokens.h"
#include "server/monitoring/metrics.h"
#include "server/net/http.h"
#include "server/sessions/dispatcher.h"

namespace hlod {

// The pages of the HTTP port. Only the status page shows clients' text, so only it needs a token.
HttpResponse AnswerHttp(const HttpRequest& request, const Dispatcher& dispatcher,
                        const Metrics& metrics, const Tokens& tokens);

}  // namespace hlod

#endif  // HLOD_SERVER_FRONT_WEB_H_
